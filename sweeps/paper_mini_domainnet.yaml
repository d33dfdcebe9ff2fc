# yaml-language-server: $schema=sweep.schema.json
# The LanDA paper's 17 scenario-backbone pairs on Mini-DomainNet. The methods default to the
# learning-rate schedules published for this data set.
name: paper_mini_domainnet
dataset: {name: mini_domainnet}
scenarios:
  # Table 1. The first of these scenarios is also in Tables 9 and 10.
  - {sources: [real, painting, sketch], target: clipart, backbones: [ViT-L/14, ViT-B/16, RN50]}
  - {sources: [real, painting, sketch], target: infograph}
  - {sources: [real, clipart, sketch], target: painting}
  # Table 4. The first of these scenarios is also in Tables 9 and 10.
  - {sources: [real, painting, clipart], target: sketch, backbones: [ViT-L/14, ViT-B/16, RN50]}
  - {sources: [clipart, painting, sketch], target: real}
  # Table 7
  - {sources: [real, sketch], target: clipart}
  - {sources: [real, painting], target: clipart}
  - {sources: [real, sketch], target: infograph}
  - {sources: [real, painting], target: infograph}
  # Table 8
  - {sources: [real, clipart], target: sketch}
  - {sources: [real, painting], target: sketch}
  - {sources: [real, sketch], target: painting}
  - {sources: [real, clipart], target: painting}
backbones: [ViT-L/14]
methods:
  zero_shot_generic: {}
  zero_shot_adapted: {}
  linear_probe: {}
  # These two are skipped until `landa generate paper` has generated their images.
  VQGAN+CLIP: {method: generated_probe, generated: {generator: vqgan}}
  Diffusion+CLIP: {method: generated_probe, generated: {generator: diffusion}}
  lads: {}
  landa: {}
main_comparisons: [linear_probe, lads]
controls: true
trials: 20
pruner: halving
seeds: [0, 1, 2]
selection: cautious
