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
    probe_lr: 0.00038890451345399485
    probe_scale: 35.49760304641843
    probe_decay: 0.5
- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: wise_ft
  selection: held_out_source
  trial: 13
  score: 80.712
  default_score: 80.0839
  params:
    mix: 0.077810231182732
    probe_lr: 0.0014200555138709117
    probe_scale: 66.41616095475429
    probe_decay: 1.0
- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: gda
  selection: held_out_source
  trial: 9
  score: 80.4273
  default_score: 79.7088
  params:
    alpha: 0.028347018976153028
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
    logit_scale: 3.141411407862841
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
  method: stem
  selection: held_out_source
  trial: 14
  score: 79.5584
  default_score: 77.716
  params:
    steps: 600
    alpha: 0.48226747750893006
    beta: 0.021829935668197298
    gamma: 0.6096184114783472
    mimic: 0.11818359800141412
    noise: 0.038004591444284974
    lr: 5.295706591745455e-05
- dataset: pacs
  backbone: stand-in
  sources:
  - cartoon
  - photo
  - sketch
  target: art_painting
  method: m3sda
  selection: held_out_source
  trial: 12
  score: 79.3567
  default_score: 77.3506
  params:
    steps: 600
    lam: 0.04959564076592786
    lr: 3.686467342747091e-05
    dropout: 0.2769763595668988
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
  method: wise_ft
  selection: held_out_source
  trial: 4
  score: 82.6749
  default_score: 82.6334
  params:
    mix: 0.712111194189738
    probe_lr: 0.000661191983565679
    probe_scale: 71.87688524472273
    probe_decay: 0.5
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: gda
  selection: held_out_source
  trial: 15
  score: 83.806
  default_score: 83.6661
  params:
    alpha: 0.865926059142264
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
  default_score: 80.7611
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
  method: stem
  selection: held_out_source
  trial: 15
  score: 83.109
  default_score: 82.246
  params:
    steps: 600
    alpha: 0.018267148669430088
    beta: 0.012290922042556314
    gamma: 0.5994112933432496
    mimic: 0.3853463944449524
    noise: 1.1192324539560283
    lr: 0.0001087221538571983
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - photo
  - sketch
  target: cartoon
  method: m3sda
  selection: held_out_source
  trial: 14
  score: 83.1815
  default_score: 80.625
  params:
    steps: 600
    lam: 0.0076255513429222
    lr: 0.0001528242194897853
    dropout: 0.25538997038653066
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
  method: wise_ft
  selection: held_out_source
  trial: 14
  score: 75.8081
  default_score: 75.2841
  params:
    mix: 0.5474278562509395
    probe_lr: 0.0021829814170530705
    probe_scale: 11.68321852632254
    probe_decay: 0.1
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: gda
  selection: held_out_source
  trial: 0
  score: 76.1507
  default_score: 76.1507
  params: {}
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
  method: stem
  selection: held_out_source
  trial: 10
  score: 73.5454
  default_score: 72.6806
  params:
    steps: 600
    alpha: 0.15668710401759442
    beta: 0.012494918572702693
    gamma: 0.031361273743020744
    mimic: 0.5269930607447568
    noise: 0.9210010054903259
    lr: 0.00011714468292134128
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - sketch
  target: photo
  method: m3sda
  selection: held_out_source
  trial: 11
  score: 74.9539
  default_score: 71.4397
  params:
    steps: 600
    lam: 0.006026914553536989
    lr: 0.0001848554732838609
    dropout: 0.44135811250984747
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
  method: wise_ft
  selection: held_out_source
  trial: 1
  score: 86.3284
  default_score: 85.7328
  params:
    mix: 0.9711450146809354
    probe_lr: 0.0006823771442699659
    probe_scale: 15.526944716971519
    probe_decay: 0.5
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: gda
  selection: held_out_source
  trial: 13
  score: 86.3308
  default_score: 85.7746
  params:
    alpha: 0.31907269401426847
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
  score: 84.6669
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
  method: stem
  selection: held_out_source
  trial: 2
  score: 86.7807
  default_score: 86.0896
  params:
    steps: 600
    alpha: 0.09628256173953605
    beta: 0.05442484580256971
    gamma: 0.33420675306276865
    mimic: 0.6553049021446253
    noise: 0.43253843503371603
    lr: 7.328083103033565e-05
- dataset: pacs
  backbone: stand-in
  sources:
  - art_painting
  - cartoon
  - photo
  target: sketch
  method: m3sda
  selection: held_out_source
  trial: 2
  score: 85.9977
  default_score: 84.2419
  params:
    steps: 600
    lam: 0.006508795237697251
    lr: 0.00021310247978930874
    dropout: 0.48248700419859303
