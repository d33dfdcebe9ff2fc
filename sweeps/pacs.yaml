# yaml-language-server: $schema=sweep.schema.json
# PACS, each domain in turn as the target. The LanDA paper does not use it, so the methods keep
# their defaults, which are the Office-Home schedules.
name: pacs
dataset: {name: pacs}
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
  # These three train on unlabelled target images. STEM and M3SDA run a tenth of STEM's published
  # steps, which is at least 30 epochs on PACS.
  text_kernel_em: {}
  stem: {params: {steps: 2000}}
  m3sda: {params: {steps: 2000}}
main_comparisons: [linear_probe, lads]
controls: true
trials: 20
pruner: halving
seeds: [0, 1, 2]
selection: cautious
