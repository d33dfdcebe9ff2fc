# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: office_caltech10_resnet50
note: >-
  STEM's authors published a mean accuracy of 98.2 on this set, with a frozen ResNet-101. This run
  has torchvision's ResNet-50 in its place, and the published 20,000 steps.
dataset: {name: office_caltech10, root: ../../data/office_caltech10}
whole_target: true
backbones: [{model: "timm:resnet50.tv_in1k", resize: squash, name: ResNet-50}]
params: {probe_epoch_steps: 32, teacher_gradient: 1}  # not the defaults
methods:
  linear_probe: {}
  stem: {}
  stem_original: {}
compare: stem_original
precision: float32
trials: 1
calibrate: false
seeds: [0]
