# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: digits_rn50
note: These are samples of three of the five domains of Digits-five, classified from CLIP's embeddings.
dataset: {name: digits_five, root: ../../data/digits_sample}
scenarios:
  - {sources: [mnist_m, usps], target: mnist}
  - {sources: [mnist, usps], target: mnist_m}
  - {sources: [mnist, mnist_m], target: usps}
backbones: [RN50]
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
