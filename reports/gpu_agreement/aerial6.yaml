# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: gpu_agreement
note: >-
  This sweep was run on a GPU and on CPUs, to compare their scores. It uses 50 images of each class
  and domain of Aerial-6, which is development data.
dataset: {name: aerial6_sample, embeddings: ../../data/aerial6_rn50.npz, backbone: RN50}
scenarios: leave_one_out
whole_target: true
trials: 1
seeds: [0, 1, 2]
figures: false
methods:
  zero_shot_ensemble: {}
  linear_probe: {}
  wise_ft: {}
  gda: {}
  tip_adapter: {}
  proker: {}
  clap: {}
  lads: {}
  landa: {}
  text_kernel: {}
  text_kernel_em: {}
  transclip: {}
  stata: {}
  inmap: {}
  STEM (2000 steps): {method: stem, params: {steps: 2000}}
  M3SDA (2000 steps): {method: m3sda, params: {steps: 2000}}
