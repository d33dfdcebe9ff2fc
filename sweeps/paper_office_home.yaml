# yaml-language-server: $schema=sweep.schema.json
# The LanDA paper's 11 scenario-backbone pairs on Office-Home. office_home.yaml runs the same nine
# scenarios on all three backbones, which gives 27 pairs.
name: paper_office_home
dataset: {name: office_home}
scenarios:
  # Table 2. The first of these scenarios is also in Tables 9 and 10.
  - {sources: [art, clipart, real_world], target: product, backbones: [ViT-L/14, ViT-B/16, RN50]}
  - {sources: [clipart, product, real_world], target: art}
  - {sources: [art, clipart, product], target: real_world}
  # Table 5
  - {sources: [clipart, real_world], target: art}
  - {sources: [product, real_world], target: art}
  - {sources: [art, real_world], target: product}
  # Table 6
  - {sources: [clipart, real_world], target: product}
  - {sources: [art, product], target: real_world}
  - {sources: [clipart, product], target: real_world}
backbones: [ViT-L/14]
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
