- dataset: signs
  backbone: precomputed
  sources:
  - day
  - studio
  target: night
  method: gda
  selection: held_out_source
  trial: 0
  score: 76.1905
  default_score: 76.1905
  params: {}
- dataset: signs
  backbone: precomputed
  sources:
  - day
  - studio
  target: night
  method: linear_probe
  selection: held_out_source
  trial: 0
  score: 80.9524
  default_score: 80.9524
  params:
    probe_epochs: 2
- dataset: signs
  backbone: precomputed
  sources:
  - day
  - studio
  target: night
  method: lads
  selection: held_out_source
  trial: 0
  score: 84.5238
  default_score: 84.5238
  params:
    probe_epochs: 2
    epochs: 2
- dataset: signs
  backbone: precomputed
  sources:
  - day
  - studio
  target: night
  method: landa
  selection: held_out_source
  trial: 1
  score: 84.5238
  default_score: 33.3333
  params:
    probe_epochs: 2
    epochs: 2
    beta: 0.5266751012221621
    epsilon: 0.7423504765584875
    logit_scale: 4.0203398327765925
    prediction: raw
    probe: text
    probe_lr: 0.00017513591184382057
- dataset: signs
  backbone: precomputed
  sources:
  - day
  - studio
  target: night
  method: gda
  selection: oracle
  trial: 0
  score: 85.7143
  default_score: 85.7143
  params: {}
- dataset: signs
  backbone: precomputed
  sources:
  - day
  - studio
  target: night
  method: linear_probe
  selection: oracle
  trial: 1
  score: 80.9524
  default_score: 78.5714
  params:
    probe_epochs: 2
    probe: text
    probe_lr: 0.006358064162760617
    probe_scale: 10.434206121930472
    probe_decay: 0.1
- dataset: signs
  backbone: precomputed
  sources:
  - day
  - studio
  target: night
  method: lads
  selection: oracle
  trial: 0
  score: 71.4286
  default_score: 71.4286
  params:
    probe_epochs: 2
    epochs: 2
- dataset: signs
  backbone: precomputed
  sources:
  - day
  - studio
  target: night
  method: landa
  selection: oracle
  trial: 0
  score: 33.3333
  default_score: 33.3333
  params:
    probe_epochs: 2
    epochs: 2
