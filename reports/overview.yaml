# The layout of the table of other backbones and data sets in docs/results.md. reports/README.md has the command.
setting: tuned
columns: means
extras: []
deviations: false
rows:
  [zero_shot_generic, zero_shot_adapted, zero_shot_ensemble, linear_probe, wise_ft, gda, lads,
   landa, text_kernel, m3sda, stem, text_kernel_em]
labels:
  pacs_vit_b16: PACS, ViT-B/16
  pacs_subset_vit_l14: PACS subset, ViT-L/14
  digits_rn50: Digits sample, RN50
  zero_shot_generic: Zero-shot, class names
  zero_shot_adapted: Zero-shot, the target's prompt
  zero_shot_ensemble: Zero-shot, 80 prompts
  linear_probe: Linear probe
  text_kernel: TextKernel (ours)
  text_kernel_em: TextKernel+EM (ours)
