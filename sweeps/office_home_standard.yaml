# yaml-language-server: $schema=sweep.schema.json
# Office-Home as domain-generalisation papers run it: each of the four domains is the target in
# turn, and all of its images are scored. The LanDA paper never uses clipart, the hardest domain,
# as a target.
name: office_home_standard
dataset: {name: office_home}
scenarios: leave_one_out
whole_target: true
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
