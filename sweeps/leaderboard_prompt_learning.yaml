# yaml-language-server: $schema=sweep.schema.json
# The part of the leaderboard that trains through the text encoder. It uses development data.
name: leaderboard_prompt_learning
include:
  - &tuned
    dataset: pacs
    note: >-
      CoOp and PromptStyler train through the text encoder, at a cost that grows with the number of
      classes. So they run only under RN50, on development sets of at most ten classes.
    backbones: [RN50]
    trials: 12
    pruner: halving
    seeds: [0, 1, 2]
    whole_target: true
    methods: [coop, prompt_styler]
  - {<<: *tuned, dataset: aerial6}
  - {<<: *tuned, dataset: office_caltech10}
  - {<<: *tuned, dataset: domainnet_sample}
