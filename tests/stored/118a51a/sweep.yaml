name: released
dataset: {name: signs, embeddings: embeddings.npz}
scenarios:
  - {sources: [day, studio], target: night}
methods:
  zero_shot_adapted:
  gda:
    curves: {alpha: [0.1, 10]}
  linear_probe:
  lads:
  landa:
params: {epochs: 2, probe_epochs: 2}
trials: 2
seeds: [0]
selection: oracle
controls: true
device: cpu
precision: float32
