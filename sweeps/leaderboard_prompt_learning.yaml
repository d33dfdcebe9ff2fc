# yaml-language-server: $schema=sweep.schema.json
# The part of the leaderboard that trains through the text encoder. It uses development data.
name: leaderboard_prompt_learning
include:
  - &tuned
    dataset: pacs
    note: >-
      CoOp and PromptStyler run only on PACS and Aerial-6 under RN50, which are development data.
      Their time grows with the number of classes, and these two sets have the fewest.
    backbones: [RN50]
    trials: 12
    pruner: halving
    seeds: [0, 1, 2]
    whole_target: true
    methods: [coop, prompt_styler]
  - {<<: *tuned, dataset: aerial6}
