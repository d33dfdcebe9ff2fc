# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: digits_rn50
note: >-
  These are samples of three of the five domains of Digits-five, classified from CLIP's embeddings.
  On their defaults the probes of CLIP LP, WiSE-FT, LADS and LanDA fit the sources poorly, so these four
  methods are also tuned. The others keep their defaults.
dataset: {name: digits_five, root: ../../data/digits_sample}
scenarios:
  - {sources: [mnist_m, usps], target: mnist}
  - {sources: [mnist, usps], target: mnist_m}
  - {sources: [mnist, mnist_m], target: usps}
backbones: [RN50]
params: {probe_epoch_steps: 32, teacher_gradient: 1}  # not the defaults
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  zero_shot_ensemble: {}
  linear_probe: {}
  wise_ft: {}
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
trials: 20
selection: held_out_source
sampler: grouped
pruner: halving
calibrate: false
seeds: [0, 1, 2]
