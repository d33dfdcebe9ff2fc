# yaml-language-server: $schema=sweep.schema.json
# Every Office-Home scenario of the LanDA paper, on its three backbones. The methods' defaults are
# the published Office-Home settings.
name: office_home
dataset: {name: office_home}
scenarios:
  # Table 2. The last of these scenarios is also in Tables 9 and 10.
  - {sources: [clipart, product, real_world], target: art}
  - {sources: [art, clipart, product], target: real_world}
  - {sources: [art, clipart, real_world], target: product}
  # Table 5
  - {sources: [clipart, real_world], target: art}
  - {sources: [product, real_world], target: art}
  - {sources: [art, real_world], target: product}
  # Table 6
  - {sources: [clipart, real_world], target: product}
  - {sources: [art, product], target: real_world}
  - {sources: [clipart, product], target: real_world}
backbones: [ViT-L/14, ViT-B/16, RN50]
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  linear_probe: {}
  lads: {}
  landa: {}
main_comparisons: [linear_probe, lads]
controls: true
trials: 20
pruner: halving
seeds: [0, 1, 2]
selection: cautious
