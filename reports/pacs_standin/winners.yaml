- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: linear_probe
  selection: held_out_source
  trial: 15
  score: 79.9827
  default_score: 79.4572
  params:
    probe: text
    probe_lr: 0.0003889045134539948
    probe_scale: 35.497603046418426
    probe_decay: 0.5
- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: lads
  selection: held_out_source
  trial: 8
  score: 80.1865
  default_score: 78.8878
  params:
    alpha: 0.4108060166892018
    logit_scale: 3.1414114078628406
    lr: 0.001568128023354361
    weight_decay: 0.00013270472867250697
    epsilon: 0.9724931402677133
    pooled: false
    probe: text
    probe_lr: 0.00014319468147600984
- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: landa
  selection: held_out_source
  trial: 7
  score: 80.1838
  default_score: 76.0282
  params:
    beta: 0.39532045613137373
    gamma: 0.011070288425861755
    epsilon: 0.27365977383349466
    lam: 1.165284376890124
    sigma: 1.3830560397808398
    zeta: 14.829766821569116
    logit_scale: 64.0955922402153
    prediction: raw
    probe: text
    probe_lr: 0.00011405243284176589
- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: linear_probe
  selection: oracle
  trial: 14
  score: 84.4898
  default_score: 83.4014
  params:
    probe: converged
    probe_l2: 0.0008735574260293291
- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: lads
  selection: oracle
  trial: 7
  score: 84.2177
  default_score: 80.6803
  params:
    alpha: 0.17486438626461148
    logit_scale: 7.2259472766236295
    lr: 0.00733315611362975
    weight_decay: 0.002052442778865154
    epsilon: 0.7727340309776134
    pooled: true
    probe: converged
    probe_l2: 0.0002773746184241783
- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: landa
  selection: oracle
  trial: 14
  score: 82.9932
  default_score: 80.8163
  params:
    beta: 3.0215098612800833
    gamma: 0.25675921744821145
    epsilon: 0.09534637118727851
    lam: 1.1135249089031936
    sigma: 1.2987949400382541
    zeta: 1.6205283533071928
    logit_scale: 1.3196390575226928
    prediction: aggregated
    probe: converged
    probe_l2: 9.057002514992896e-05
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: linear_probe
  selection: held_out_source
  trial: 11
  score: 82.6334
  default_score: 82.3911
  params:
    probe: text
    probe_lr: 0.00011504436748139224
    probe_scale: 33.368809253925136
    probe_decay: 0.5
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: lads
  selection: held_out_source
  trial: 6
  score: 82.4896
  default_score: 80.8556
  params:
    alpha: 0.7814227932082058
    logit_scale: 84.57704693928767
    lr: 0.001091649549381316
    weight_decay: 0.07427067953653073
    epsilon: 0.5049847864137894
    pooled: false
    probe: text
    probe_lr: 0.000107823390890255
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: landa
  selection: held_out_source
  trial: 4
  score: 81.1964
  default_score: 80.7844
  params:
    beta: 9.848356254495819
    gamma: 0.0774585551308167
    epsilon: 0.0019653923131249806
    lam: 0.5816110741108891
    sigma: 1.9422585002252761
    zeta: 15.275073334659938
    logit_scale: 18.145057452025295
    prediction: aggregated
    probe: text
    probe_lr: 0.005255963054982744
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: linear_probe
  selection: oracle
  trial: 15
  score: 77.095
  default_score: 75.838
  params:
    probe: text
    probe_lr: 0.0005702691493091178
    probe_scale: 16.84633253400817
    probe_decay: 1.0
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: lads
  selection: oracle
  trial: 5
  score: 76.9553
  default_score: 74.0223
  params:
    alpha: 0.27108581231557083
    logit_scale: 68.55938046367007
    lr: 0.0032005325207427812
    weight_decay: 0.0009191709777846991
    epsilon: 0.40793307533626133
    pooled: false
    probe: text
    probe_lr: 0.006300635586271286
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: landa
  selection: oracle
  trial: 15
  score: 74.3017
  default_score: 72.6257
  params:
    beta: 0.584161466939185
    gamma: 0.005847405457944672
    epsilon: 0.07301214410729645
    lam: 1.138707436098055
    sigma: 0.8373804468530873
    zeta: 12.718663135635067
    logit_scale: 4.288717034439538
    prediction: raw
    probe: text
    probe_lr: 0.000926333950791955
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: linear_probe
  selection: held_out_source
  trial: 14
  score: 75.5091
  default_score: 75.5028
  params:
    probe: text
    probe_lr: 0.000729209772623105
    probe_scale: 50.56155562905149
    probe_decay: 0.1
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: lads
  selection: held_out_source
  trial: 15
  score: 75.2104
  default_score: 73.8407
  params:
    alpha: 0.06264780056571945
    logit_scale: 61.35314171316691
    lr: 0.0048356104400050755
    weight_decay: 0.010798888189508206
    epsilon: 0.6289993120855844
    pooled: false
    probe: text
    probe_lr: 0.0001013350493661502
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: landa
  selection: held_out_source
  trial: 1
  score: 73.3649
  default_score: 71.0369
  params:
    beta: 0.23108832066588414
    gamma: 0.01464924920067641
    epsilon: 0.7789599038168117
    lam: 0.8843952174510912
    sigma: 1.3521865538856008
    zeta: 23.539911509471843
    logit_scale: 48.65731057671434
    prediction: raw
    probe: converged
    probe_l2: 0.0009349545960596276
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: linear_probe
  selection: oracle
  trial: 0
  score: 98.6395
  default_score: 98.6395
  params: {}
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: lads
  selection: oracle
  trial: 3
  score: 98.5034
  default_score: 97.8231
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
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: landa
  selection: oracle
  trial: 1
  score: 98.7755
  default_score: 98.6395
  params:
    beta: 0.23108832066588414
    gamma: 0.01464924920067641
    epsilon: 0.7789599038168117
    lam: 0.8843952174510912
    sigma: 1.3521865538856008
    zeta: 23.539911509471843
    logit_scale: 48.65731057671434
    prediction: raw
    probe: converged
    probe_l2: 0.0009349545960596276
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: linear_probe
  selection: held_out_source
  trial: 6
  score: 86.5588
  default_score: 85.6875
  params:
    probe: text
    probe_lr: 0.0020443760544470507
    probe_scale: 18.23975207856192
    probe_decay: 0.1
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: lads
  selection: held_out_source
  trial: 9
  score: 85.9191
  default_score: 84.6777
  params:
    alpha: 0.949033197624458
    logit_scale: 40.80797453782007
    lr: 0.00021497704126207846
    weight_decay: 0.00018976606464824995
    epsilon: 0.7877522471285238
    pooled: true
    probe: text
    probe_lr: 0.0009296756949242677
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: landa
  selection: held_out_source
  trial: 12
  score: 84.5738
  default_score: 84.2455
  params:
    beta: 0.2568117134369855
    gamma: 0.09869164997817434
    epsilon: 0.2160867053576979
    lam: 0.7432898578608049
    sigma: 0.9260930415651273
    zeta: 10.222768502960815
    logit_scale: 32.32293607392604
    prediction: aggregated
    probe: text
    probe_lr: 0.002342080024446176
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: linear_probe
  selection: oracle
  trial: 11
  score: 66.6174
  default_score: 66.4697
  params:
    probe: text
    probe_lr: 0.0001019770039283548
    probe_scale: 30.90192735290917
    probe_decay: 0.1
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: lads
  selection: oracle
  trial: 2
  score: 66.322
  default_score: 65.1403
  params:
    alpha: 0.2912369682722703
    logit_scale: 1.254706549984035
    lr: 0.00023759553995832
    weight_decay: 0.0013412736662269324
    epsilon: 0.8067899543270652
    pooled: true
    probe: text
    probe_lr: 0.005194254449489875
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: landa
  selection: oracle
  trial: 10
  score: 66.0266
  default_score: 64.6972
  params:
    beta: 0.49232187871621863
    gamma: 0.01365032264898269
    epsilon: 0.4347831132896186
    lam: 0.3395384678520004
    sigma: 0.9587628942410419
    zeta: 4.527583888652996
    logit_scale: 10.583711842687537
    prediction: aggregated
    probe: text
    probe_lr: 0.0031804251874708095
