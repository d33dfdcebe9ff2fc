# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: coop_pacs_vit_b16
note: PACS is development data. This run checks CoOp against its published mean of 96.4.
dataset: {name: pacs, root: ../../data/pacs}
whole_target: true
backbones: [ViT-B/16]
methods:
  zero_shot_adapted: {}
  coop: {}
  CoOp before training: {method: coop, params: {steps: 1, lr: 1.0e-12}}
compare: coop
precision: float32
trials: 1
calibrate: false
figures: false
seeds: [0]
