# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: digits_end_to_end
note: >-
  These are samples of three of the five domains of Digits-five, and training stops after 700 of
  the published 40,000 steps, so the figures cannot be compared with published ones. STEM and M3SDA
  do not yet fit their own sources at that point, so the figures do not rank the methods either.
dataset: {name: digits_five, root: ../../data/digits_sample}
scenarios:
  - {sources: [mnist, usps], target: mnist_m}
backbones: [pixels]
methods:
  source_only_digits: {}
  m3sda_digits: {}
  stem_digits: {}
params: {steps: 700}
compare: stem_digits
precision: float32
trials: 1
calibrate: false
seeds: [0]
