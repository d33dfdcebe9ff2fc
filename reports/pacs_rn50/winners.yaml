- dataset: pacs
  backbone: RN50
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: linear_probe
  selection: held_out_source
  trial: 6
  score: 91.3045
  default_score: 91.1669
  params:
    probe: text
    probe_lr: 0.00011930888105796686
    probe_scale: 19.664249794586098
    probe_decay: 0.1
- dataset: pacs
  backbone: RN50
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: lads
  selection: held_out_source
  trial: 1
  score: 90.6787
  default_score: 90.5085
  params:
    alpha: 0.4340609087606853
    logit_scale: 88.22302918276007
    lr: 0.004786536697389905
    weight_decay: 0.00014113291374993406
    epsilon: 0.6591833450542421
    pooled: true
    probe: converged
    probe_l2: 0.00013253621684479109
- dataset: pacs
  backbone: RN50
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: landa
  selection: held_out_source
  trial: 6
  score: 91.2289
  default_score: 87.3836
  params:
    beta: 0.32207929784867867
    gamma: 0.019400033668441244
    epsilon: 0.7552316621333911
    lam: 1.6149375538204196
    sigma: 1.1235179936637085
    zeta: 21.081039044130662
    logit_scale: 37.90646181672967
    prediction: raw
    probe: text
    probe_lr: 0.00011311033575153434
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: linear_probe
  selection: held_out_source
  trial: 0
  score: 91.7392
  default_score: 91.7392
  params: {}
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: lads
  selection: held_out_source
  trial: 5
  score: 90.8513
  default_score: 90.4181
  params:
    alpha: 0.5212281662766759
    logit_scale: 71.70328740578505
    lr: 0.0008000020652096643
    weight_decay: 0.03182970441684178
    epsilon: 0.8888682038216908
    pooled: false
    probe: text
    probe_lr: 0.000181141344564798
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: landa
  selection: held_out_source
  trial: 3
  score: 87.7097
  default_score: 85.3321
  params:
    beta: 2.0385792206874207
    gamma: 0.17969666163382564
    epsilon: 0.5320260481876197
    lam: 1.240006429049639
    sigma: 1.8214256512069114
    zeta: 11.080123914013617
    logit_scale: 2.284788849711316
    prediction: aggregated
    probe: text
    probe_lr: 0.00015346174264573855
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: linear_probe
  selection: held_out_source
  trial: 0
  score: 89.0113
  default_score: 89.0113
  params: {}
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: lads
  selection: held_out_source
  trial: 3
  score: 90.0815
  default_score: 89.1133
  params:
    alpha: 0.4562330106853403
    logit_scale: 27.283852915482054
    lr: 0.0049825874151374905
    weight_decay: 0.0004148789611463857
    epsilon: 0.8161407092912527
    pooled: false
    probe: text
    probe_lr: 0.0019325567536271988
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: landa
  selection: held_out_source
  trial: 3
  score: 88.6985
  default_score: 87.6478
  params:
    beta: 0.19299011509975694
    gamma: 0.44059752498163884
    epsilon: 0.9553174323864588
    lam: 0.41172741680105757
    sigma: 1.1021849323315815
    zeta: 23.07865188461493
    logit_scale: 21.533031355325743
    prediction: raw
    probe: text
    probe_lr: 0.01322654782154529
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: linear_probe
  selection: held_out_source
  trial: 0
  score: 95.9925
  default_score: 95.9925
  params: {}
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: lads
  selection: held_out_source
  trial: 4
  score: 95.3095
  default_score: 95.286
  params:
    alpha: 0.8659907071731677
    logit_scale: 65.37198346594197
    lr: 0.00039839887927996427
    weight_decay: 0.00011539852850880978
    epsilon: 0.3649596356760043
    pooled: true
    probe: text
    probe_lr: 0.00041197830237458963
- dataset: pacs
  backbone: RN50
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: landa
  selection: held_out_source
  trial: 5
  score: 95.3837
  default_score: 94.6526
  params:
    beta: 0.9516639980778032
    gamma: 0.00510996940630526
    epsilon: 0.3714984867378365
    lam: 1.1603454062251597
    sigma: 1.6591624934207756
    zeta: 3.5332860304812943
    logit_scale: 18.123116554793498
    prediction: aggregated
    probe: text
    probe_lr: 0.0002194196991510023
