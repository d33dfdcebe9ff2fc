# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: pacs_small
note: >-
  The methods train on every 25th image of each source, which leaves 67 to 158 images a source.
  PACS under RN50 is development data for TextKernel and TextKernel+EM, which flatters them.
dataset:
  name: pacs
  root: ../../data/pacs
  lists:
    train: "../../data/pacs_small/{domain}_train.txt"
    test: "../../data/pacs_small/{domain}_test.txt"
whole_target: true
backbones: [RN50]
params: {probe_epoch_steps: 32}  # not the defaults
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  zero_shot_ensemble: {}
  linear_probe: {}
  wise_ft: {}
  gda: {}
  lads: {}
  landa: {}
  # LADS's published batch of 256 makes an epoch one step here.
  "LADS, automatic batch": {method: lads, params: {batch_size: auto}}
  text_kernel: {}
  text_kernel_em: {}
compare: text_kernel
main_comparisons: [landa]
precision: float32
trials: 1
calibrate: false
seeds: [0, 1, 2]
