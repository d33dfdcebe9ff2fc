name: stored
dataset: {name: digits, classes: [1, 7]}
scenarios: [{sources: [printed, coloured], target: outlined}]
backbones: [tiny-digits]
methods: [zero_shot_generic, landa]
params: {epochs: 2, probe_epochs: 2}
controls: true
selection: oracle
precision: float32
trials: 2
seeds: [0]
