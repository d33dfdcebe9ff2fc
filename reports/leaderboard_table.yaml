# The layout of the leaderboard's table in docs/results.md. reports/README.md has the command.
caption: >-
  Accuracy on the target (%), on development data. To save time, CoOp and PromptStyler, which train
  through the text encoder, ran only under RN50 and on sets of at most ten classes.
setting: tuned
columns: means
extras: []
deviations: false
labels:
  pacs: PACS
  office31: Office-31
  aerial6: Aerial-6
  office_caltech10: Office-Caltech10
  domainnet_sample: DomainNet sample
  zero_shot_generic: Zero-shot, class names
  zero_shot_adapted: Zero-shot, the target's prompt
  zero_shot_ensemble: Zero-shot, 80 prompts
  linear_probe: Linear probe
  text_kernel: TextKernel (ours)
  text_kernel_em: TextKernel+EM (ours)
