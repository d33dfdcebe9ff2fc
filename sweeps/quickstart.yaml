# yaml-language-server: $schema=sweep.schema.json
# The whole pipeline at a small scale, with nothing to download.
name: quickstart
note: >-
  This is a demonstration: a toy model on made-up styles of digits, with a short search.
  Its figures say nothing about CLIP or about which method is better.
dataset: {name: digits}
scenarios:
  - {sources: [handwritten, printed, coloured], target: outlined}
backbones: [tiny-digits]
params: {epochs: 12, batch_size: auto, probe_epoch_steps: 32}  # short schedules
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  linear_probe: {}
  lads: {}
  landa: {}
main_comparisons: [linear_probe, lads]
trials: 4
sampler: grouped  # four trials at a time share their augmenters
pruner: halving  # a trial stops if its first folds score badly
seeds: [0, 1, 2]
