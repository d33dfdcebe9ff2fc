# yaml-language-server: $schema=sweep.schema.json
# The part of the leaderboard on whose data the methods, defaults and rules were designed.
name: leaderboard_development
include:
  - &tuned
    dataset: pacs
    note: >-
      Except for Photo-Art-50 and SigLIP 2, the leaderboard runs on development data. The methods,
      defaults and rules were designed on it, so its scores are optimistic.
    backbones: [RN50]
    trials: 12
    pruner: halving
    seeds: [0, 1, 2]
    whole_target: true
    controls: true
    main_comparisons: [linear_probe, lads]
    methods: &methods
      zero_shot_generic: {}
      zero_shot_adapted: {}
      zero_shot_ensemble: {}
      linear_probe: {}
      wise_ft: {}
      gda: {}
      tip_adapter: {}
      proker: {}
      clap: {}
      lads: {}
      landa: {}
      text_kernel: {}
      text_kernel_em: {}
      transclip: {}
      stata: {}
      inmap: {}
      # A tenth of STEM's published steps.
      STEM (2000 steps): {method: stem, params: {steps: 2000}}
      M3SDA (2000 steps): {method: m3sda, params: {steps: 2000}}
  - &with_curves
    <<: *tuned
    dataset: office31
    methods:
      <<: *methods
      landa:
        curves:
          beta: [0.1, 10]
          gamma: [0, 0.5]
          epsilon: [0, 1]
          lam: [0.25, 2]
          sigma: [0.8, 2]
          zeta: [1, 30]
  - {<<: *with_curves, dataset: aerial6}
  - {<<: *tuned, dataset: office_caltech10}
  - {<<: *tuned, dataset: domainnet_sample}
  - &untuned {<<: *tuned, dataset: office31, backbones: [ViT-B/16], trials: 1, controls: false}
  - {<<: *untuned, dataset: aerial6}
