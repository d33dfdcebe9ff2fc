# yaml-language-server: $schema=sweep.schema.json
# The part of the leaderboard on which nothing was designed: Photo-Art-50, and SigLIP 2.
name: leaderboard_test
include:
  - &tuned
    dataset: photo_art_50
    note: Photo-Art-50 and everything under SigLIP 2 are test data, on which nothing was designed.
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
  - &untuned
    <<: *tuned
    backbones: [ViT-B/16, &siglip {model: ViT-B-16-SigLIP2/webli, name: SigLIP 2}]
    trials: 1
    controls: false
  - {<<: *untuned, dataset: aerial6, backbones: [*siglip]}
  # The test of the search, which tunes only the probe, LADS and LanDA.
  - <<: *untuned
    dataset: office31
    backbones: [*siglip]
    trials: 12
    methods:
      <<: *methods
      wise_ft: &no_search {search: {}}
      gda: *no_search
      tip_adapter: *no_search
      proker: *no_search
      clap: *no_search
      text_kernel: *no_search
      text_kernel_em: *no_search
      transclip: *no_search
      stata: *no_search
      inmap: *no_search
      STEM (2000 steps): {method: stem, params: {steps: 2000}, search: {}}
      M3SDA (2000 steps): {method: m3sda, params: {steps: 2000}, search: {}}
