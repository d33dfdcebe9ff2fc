# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: baselines_aerial6
note: >-
  Aerial-6 under RN50 is development data. Only Tip-Adapter is tuned, because its authors publish
  starting values for a search and no defaults.
dataset: {name: aerial6_rn50, embeddings: ../../data/aerial6_rn50.npz, backbone: RN50}
whole_target: true
methods:
  zero_shot_adapted: {}
  zero_shot_ensemble: {}
  linear_probe: {search: {}}
  text_kernel: {search: {}}
  tip_adapter:
    search:
      alpha: {low: 0.1, high: 50, log: true}
      beta: {low: 0.1, high: 50, log: true}
  proker: {search: {}}
  clap: {search: {}}
  text_kernel_em: {search: {}}
  transclip: {search: {}}
  stata: {search: {}}
  inmap: {search: {}}
  InMaP with γ = 1: {method: inmap, params: {gamma: 1}, search: {}}
compare: text_kernel
main_comparisons: [proker]
precision: float32
trials: 20
selection: held_out_source
figures: false
seeds: [0, 1, 2]
