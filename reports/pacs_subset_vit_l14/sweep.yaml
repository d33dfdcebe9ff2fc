# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: pacs_subset_vit_l14
note: >-
  This is a subset of PACS, with at most 150 images of each class in each domain, so its figures
  cannot be compared with published ones. TextKernel was designed on these images under RN50, so only
  the backbone is new to it.
dataset: {name: pacs, root: ../../data/pacs_subset}
whole_target: true
backbones: [ViT-L/14]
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
