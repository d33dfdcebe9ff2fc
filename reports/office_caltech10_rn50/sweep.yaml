# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: office_caltech10_rn50
note: >-
  Office-Caltech10 is development data: the defaults of the trained methods were chosen on it, so
  these figures flatter them.
dataset: {name: office_caltech10, root: ../../data/office_caltech10}
whole_target: true
backbones: [RN50]
params: {probe_epoch_steps: 32, teacher_gradient: 1}  # not the defaults
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  zero_shot_ensemble: {}
  linear_probe: {}
  wise_ft: {}
  gda: {}
  lads: {}
  landa: {}
  text_kernel: {}
  text_kernel_em: {}
  stem: {params: {steps: 2000}}
  m3sda: {params: {steps: 2000}}
compare: text_kernel
main_comparisons: [landa]
precision: float32
trials: 1
calibrate: false
seeds: [0, 1, 2]
