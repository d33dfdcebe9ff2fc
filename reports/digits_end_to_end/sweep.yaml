# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: digits_end_to_end
note: >-
  These are samples of three of the five domains of Digits-five. Training takes 1,500 steps with 20
  images of each source, where the published schedule has 40,000 steps with 50, so the figures
  cannot be compared with published ones. This is a development result: the settings were chosen on
  this scenario's sources. Only STEM and M3SDA normalise the target by its own batch statistics.
dataset: {name: digits_five, root: ../../data/digits_sample}
scenarios:
  - {sources: [mnist, usps], target: mnist_m}
backbones: [pixels]
methods:
  source_only_digits: {}
  m3sda_digits: {}
  stem_digits: {}
# A higher learning rate, faster averaging and recomputed statistics suit the short schedule.
params: {steps: 1500, batch_size: 20, lr: 0.001, averaging: 0.98, recompute_statistics: true}
compare: stem_digits
precision: float32
trials: 1
calibrate: false
seeds: [0, 1, 2]
