# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: domainnet_sample
note: >-
  This is ten classes of two domains of DomainNet. Each scenario has one source, so LanDA's
  transport term and source weights play no part.
dataset:
  name: domainnet
  root: ../../data/domainnet_sample
  classes: [backpack, book, car, pizza, sandwich, snake, sock, tiger, tree, watermelon]
  lists:
    train: "../../data/domainnet_sample/{domain}_train.txt"
    test: "../../data/domainnet_sample/{domain}_test.txt"
scenarios:
  - {sources: [real], target: sketch}
  - {sources: [sketch], target: real}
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
