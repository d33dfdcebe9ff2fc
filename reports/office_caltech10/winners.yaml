- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - caltech
  - dslr
  - webcam
  target: amazon
  method: linear_probe
  selection: held_out_source
  trial: 2
  score: 95.9488
  default_score: 95.6184
  params:
    probe_l2: 2.3188664156291847e-07
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - caltech
  - dslr
  - webcam
  target: amazon
  method: m3sda
  selection: held_out_source
  trial: 1
  score: 96.8825
  default_score: 86.6973
  params:
    steps: 2000
    lam: 0.02576151127588135
    lr: 3.286777237423164e-05
    dropout: 0.35889972130241793
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - caltech
  - dslr
  - webcam
  target: amazon
  method: stem
  selection: held_out_source
  trial: 0
  score: 96.4664
  default_score: 96.4664
  params:
    steps: 2000
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - dslr
  - webcam
  target: caltech
  method: linear_probe
  selection: held_out_source
  trial: 0
  score: 98.0244
  default_score: 98.0244
  params: {}
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - dslr
  - webcam
  target: caltech
  method: m3sda
  selection: held_out_source
  trial: 2
  score: 98.1736
  default_score: 91.2182
  params:
    steps: 2000
    lam: 0.0017596384792092125
    lr: 6.611677733331409e-05
    dropout: 0.16838718990286197
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - dslr
  - webcam
  target: caltech
  method: stem
  selection: held_out_source
  trial: 0
  score: 98.0741
  default_score: 98.0741
  params:
    steps: 2000
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - caltech
  - webcam
  target: dslr
  method: linear_probe
  selection: held_out_source
  trial: 2
  score: 95.5049
  default_score: 95.0601
  params:
    probe_l2: 0.00018104444981219205
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - caltech
  - webcam
  target: dslr
  method: m3sda
  selection: held_out_source
  trial: 1
  score: 91.6629
  default_score: 90.5572
  params:
    steps: 2000
    lam: 0.06766583239160999
    lr: 0.00034185223567932476
    dropout: 0.6449910769676138
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - caltech
  - webcam
  target: dslr
  method: stem
  selection: held_out_source
  trial: 2
  score: 93.8083
  default_score: 93.8029
  params:
    steps: 2000
    alpha: 0.264203411945249
    beta: 0.022594619670673135
    gamma: 0.03470492560649844
    mimic: 0.4752828117364405
    noise: 0.6887959904005139
    lr: 0.00023428019389279617
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - caltech
  - dslr
  target: webcam
  method: linear_probe
  selection: held_out_source
  trial: 0
  score: 94.8257
  default_score: 94.8257
  params: {}
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - caltech
  - dslr
  target: webcam
  method: m3sda
  selection: held_out_source
  trial: 2
  score: 93.5861
  default_score: 90.5399
  params:
    steps: 2000
    lam: 0.0012125745930168677
    lr: 0.0008830050893308001
    dropout: 0.16829154519949446
- dataset: office_caltech10
  backbone: ResNet-50
  sources:
  - amazon
  - caltech
  - dslr
  target: webcam
  method: stem
  selection: held_out_source
  trial: 2
  score: 92.7682
  default_score: 91.2081
  params:
    steps: 2000
    alpha: 0.4605215642735409
    beta: 0.2938721189996349
    gamma: 0.0784830286393453
    mimic: 0.2159173918875119
    noise: 0.900069061888513
    lr: 0.0003824980950288392
