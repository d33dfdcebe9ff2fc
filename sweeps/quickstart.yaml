# yaml-language-server: $schema=sweep.schema.json
# The whole pipeline at a small scale, with nothing to download.
name: quickstart
note: >-
  This is a demonstration: a toy model on made-up styles of digits, with a short search.
  Its figures say nothing about CLIP or about which method is better.
dataset: {name: digits}
scenarios:
  - {sources: [handwritten, printed, coloured], target: outlined}
  - {sources: [printed, outlined, coloured], target: handwritten}
backbones: [tiny-digits]
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  linear_probe: {}
  lads: {}
  landa: {}
main_comparisons: [linear_probe, lads]
trials: 8
sampler: grouped  # four trials at a time share their augmenters
pruner: halving  # a trial stops if its first folds score badly
seeds: [0, 1, 2]
