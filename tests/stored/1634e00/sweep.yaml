name: released
dataset: {name: signs, embeddings: embeddings.npz}
scenarios:
  - {sources: [day, studio], target: night}
methods: [zero_shot_adapted, gda]
trials: 3
seeds: [0]
figures: false
device: cpu
precision: float32
