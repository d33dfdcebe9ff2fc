- dataset: digits_five
  backbone: RN50
  sources:
  - mnist_m
  - usps
  target: mnist
  method: linear_probe
  selection: held_out_source
  trial: 3
  score: 47.6528
  default_score: 39.8242
  params:
    probe: text
    probe_lr: 0.002965663096475099
    probe_scale: 72.03404828449166
    probe_decay: 1.0
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist_m
  - usps
  target: mnist
  method: wise_ft
  selection: held_out_source
  trial: 3
  score: 46.753
  default_score: 45.3242
  params:
    mix: 0.8585539801370577
    probe_lr: 0.025238104426605214
    probe_scale: 17.319514884866752
    probe_decay: 0.5
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist_m
  - usps
  target: mnist
  method: lads
  selection: held_out_source
  trial: 16
  score: 47.3892
  default_score: 46.9855
  params:
    alpha: 0.5295340060322639
    logit_scale: 2.9455182914740847
    lr: 0.0001546665484733845
    weight_decay: 0.007161128535951949
    epsilon: 0.4442322066059217
    probe: text
    probe_lr: 0.008632733178823088
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist_m
  - usps
  target: mnist
  method: landa
  selection: held_out_source
  trial: 19
  score: 44.774
  default_score: 37.3139
  params:
    beta: 3.417777890839215
    logit_scale: 1.3633990432766785
    epsilon: 0.7939340237552042
    prediction: raw
    probe: text
    probe_lr: 0.003072750933814655
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist
  - usps
  target: mnist_m
  method: linear_probe
  selection: held_out_source
  trial: 13
  score: 66.5205
  default_score: 49.0483
  params:
    probe: converged
    probe_l2: 1.3074099268828456e-07
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist
  - usps
  target: mnist_m
  method: wise_ft
  selection: held_out_source
  trial: 8
  score: 66.2957
  default_score: 55.4602
  params:
    mix: 0.1452080191094757
    probe_lr: 0.011608576172128978
    probe_scale: 57.509910774528144
    probe_decay: 1.0
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist
  - usps
  target: mnist_m
  method: lads
  selection: held_out_source
  trial: 11
  score: 57.7917
  default_score: 53.0215
  params:
    alpha: 0.8373887117955217
    logit_scale: 15.28366933498951
    lr: 0.0012597966950426912
    weight_decay: 0.004592854005234958
    epsilon: 0.617768799959419
    probe: text
    probe_lr: 0.0026356737564376233
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist
  - usps
  target: mnist_m
  method: landa
  selection: held_out_source
  trial: 19
  score: 67.2243
  default_score: 54.2243
  params:
    beta: 7.262420428150322
    logit_scale: 7.997464367065632
    epsilon: 0.020631866368213094
    prediction: aggregated
    probe: converged
    probe_l2: 0.006607964786779883
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist
  - mnist_m
  target: usps
  method: linear_probe
  selection: held_out_source
  trial: 17
  score: 63.8855
  default_score: 45.0941
  params:
    probe: converged
    probe_l2: 3.3993183507174857e-06
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist
  - mnist_m
  target: usps
  method: wise_ft
  selection: held_out_source
  trial: 16
  score: 63.6824
  default_score: 53.3368
  params:
    mix: 0.5535677996913442
    probe_lr: 0.019583991784064572
    probe_scale: 69.71721292628
    probe_decay: 0.5
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist
  - mnist_m
  target: usps
  method: lads
  selection: held_out_source
  trial: 6
  score: 58.7539
  default_score: 50.1766
  params:
    alpha: 0.4965586136269435
    logit_scale: 14.817647635638622
    lr: 0.00019071642167012363
    weight_decay: 0.0004158620488989411
    epsilon: 0.7188274816419139
    probe: text
    probe_lr: 0.027218041513037135
- dataset: digits_five
  backbone: RN50
  sources:
  - mnist
  - mnist_m
  target: usps
  method: landa
  selection: held_out_source
  trial: 2
  score: 63.2522
  default_score: 46.24
  params:
    epsilon: 0.2663410288312533
    prediction: raw
    probe: converged
    probe_l2: 8.94799817025897e-07
