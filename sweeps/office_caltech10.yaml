# yaml-language-server: $schema=sweep.schema.json
# STEM's published setting: a frozen ResNet-101, each domain in turn as the target, and all of its
# images scored. The sensitivity curves correspond to Figures 1 and 3 of STEM's supplement, which
# use digits, and the convergence plot corresponds to its Figure 2.
# This data set is not downloaded. Pass --set dataset.root=FOLDER, where FOLDER contains amazon,
# caltech, dslr and webcam.
name: office_caltech10
note: >-
  STEM's authors published a mean accuracy of 98.2 on this set, with a frozen ResNet-101 and 20,000
  steps. Here a method is given only the training part (70%) of each source, and of the target
  without labels, and its features are standardised unit vectors.
dataset: {name: office_caltech10}
scenarios: leave_one_out
whole_target: true
backbones: [{model: "timm:resnet101.tv_in1k", resize: squash, name: ResNet-101}]
methods:
  linear_probe: {}
  m3sda: {}
  stem:
    curves:
      alpha: [0, 0.1, 0.5, 1]
      beta: [0, 0.01, 0.1, 0.5, 1]
      gamma: [0, 0.01, 0.1, 0.5]
  stem_original: {search: {}}
compare: stem
trials: 20
pruner: halving
seeds: [0, 1, 2]
selection: cautious
