# The layout of the test data's table in docs/results.md. reports/README.md has the command.
caption: Accuracy on the target (%), on test data.
setting: tuned
columns: means
extras: []
deviations: false
labels:
  photo_art_50: Photo-Art-50
  office31: Office-31
  aerial6: Aerial-6
  zero_shot_generic: Zero-shot, class names
  zero_shot_adapted: Zero-shot, the target's prompt
  zero_shot_ensemble: Zero-shot, 80 prompts
  linear_probe: Linear probe
  text_kernel: TextKernel (ours)
  text_kernel_em: TextKernel+EM (ours)
