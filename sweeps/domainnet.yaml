# yaml-language-server: $schema=sweep.schema.json
# All of DomainNet (586,575 images of 345 classes, 18 GB to download), with the official
# train and test lists. Each domain is the target in turn.
name: domainnet
dataset: {name: domainnet}
scenarios: leave_one_out
backbones: [ViT-L/14, ViT-B/16, RN50]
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
main_comparisons: [linear_probe, lads]
controls: true
trials: 20
pruner: halving
seeds: [0, 1, 2]
selection: cautious
