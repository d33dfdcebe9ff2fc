- dataset: digits
  backbone: tiny-digits
  sources:
  - printed
  - coloured
  target: outlined
  method: landa
  selection: held_out_source
  trial: 1
  score: 89.2857
  default_score: 75.0
  params:
    probe_epochs: 2
    epochs: 2
    beta: 0.13443532270071196
    epsilon: 0.21068844723602187
    logit_scale: 1.428048960715009
    prediction: aggregated
    probe: converged
    probe_l2: 0.00191339108155479
- dataset: digits
  backbone: tiny-digits
  sources:
  - printed
  - coloured
  target: outlined
  method: landa
  selection: oracle
  trial: 1
  score: 96.4286
  default_score: 85.7143
  params:
    probe_epochs: 2
    epochs: 2
    beta: 0.13443532270071196
    gamma: 0.007140244803575047
    epsilon: 0.21068844723602187
    lam: 1.9778429421786217
    sigma: 1.6167842582153864
    zeta: 19.799651426599063
    logit_scale: 24.370375045972498
    prediction: raw
    probe: text
    probe_lr: 0.006058686478633131
