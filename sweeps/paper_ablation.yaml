# yaml-language-server: $schema=sweep.schema.json
# Table 3 of the LanDA paper: adds its losses one at a time, with the published settings. The losses
# are domain alignment (DA), class alignment (CA) and distribution consistency (DC). Rows A to C
# classify by similarity to the class names, with no probe.
name: paper_ablation
dataset: {name: mini_domainnet}
scenarios:
  - {sources: [real, painting, sketch], target: clipart}
backbones: [ViT-L/14]
methods:
  "A: DA": {method: landa, params: {beta: 0, gamma: 0, head: text}, search: {}, compared: false}
  "B: DA+CA": {method: landa, params: {gamma: 0, head: text}, search: {}, compared: false}
  "C: DA+CA+DC": {method: landa, params: {head: text}, search: {}, compared: false}
  "D: full": {method: landa, search: {}, compared: false}
seeds: [0, 1, 2]
