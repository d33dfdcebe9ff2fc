# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: pacs_rn50
note: PACS under RN50 is development data for TextKernel and TextKernel+EM, which flatters them.
dataset: {name: pacs, root: ../../data/pacs}
whole_target: true
backbones: [RN50]
params: {probe_epoch_steps: 32, teacher_gradient: 1}  # not the defaults
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  zero_shot_ensemble: {}
  linear_probe: {}
  wise_ft: {search: {}}
  gda: {search: {}}
  lads: {}
  landa: {}
  text_kernel: {search: {}}
  text_kernel_em: {search: {}}
  stem: {params: {steps: 2000}, search: {}}
  m3sda: {params: {steps: 2000}, search: {}}
compare: text_kernel
main_comparisons: [landa]
precision: float32
trials: 1
calibrate: false
seeds: [0, 1, 2]
