# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: pacs_ablation
note: >-
  This repeats Table 3 of the LanDA paper on other data. Row A has the domain alignment loss (DA),
  B adds class alignment (CA), and C adds distribution consistency (DC). These three classify by
  the class names. D is the full method, with its linear probe.
dataset: {name: pacs, root: ../../data/pacs}
whole_target: true
backbones: [RN50]
params: {probe_epoch_steps: 32}  # not the defaults
methods:
  "A: DA": {method: landa, params: {beta: 0, gamma: 0, head: text}}
  "B: DA+CA": {method: landa, params: {gamma: 0, head: text}}
  "C: DA+CA+DC": {method: landa, params: {head: text}}
  "D: full": {method: landa}
# Against C, the intervals test two of the ordering's three steps.
compare: "C: DA+CA+DC"
figures: false
precision: float32
trials: 1
calibrate: false
seeds: [0, 1, 2]
