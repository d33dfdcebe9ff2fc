# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: pacs_rn50
dataset: {name: pacs, root: ../../data/pacs}
whole_target: true
backbones: [RN50]
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  zero_shot_ensemble: {}
  linear_probe: {}
  wise_ft: {search: {}}
  gda: {search: {}}
  lads: {}
  landa: {}
  stem: {params: {steps: 2000}, search: {}}
  m3sda: {params: {steps: 2000}, search: {}}
main_comparisons: [linear_probe, lads]
precision: float32
trials: 8
calibrate: false
seeds: [0, 1, 2, 3, 4]
