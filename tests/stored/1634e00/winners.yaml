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
