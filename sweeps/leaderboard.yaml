# yaml-language-server: $schema=sweep.schema.json
# Every method on six data sets and three backbones. See docs/leaderboard.md.
name: leaderboard
include: [leaderboard_development, leaderboard_prompt_learning, leaderboard_test]
