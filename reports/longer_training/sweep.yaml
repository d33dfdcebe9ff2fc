# yaml-language-server: $schema=../../sweeps/sweep.schema.json
name: longer_training
include:
  - &office31
    dataset: office31
    note: >-
      This checks the methods that the leaderboard's reports warn of, by training them for longer.
      All of its sets are development data.
    backbones: [RN50]
    whole_target: true
    seeds: [0, 1, 2]
    trials: 12
    pruner: halving
    calibrate: false
    figures: false
    methods:
      wise_ft: {search: {}}
      WiSE-FT (5 times the epochs):
        method: wise_ft
        params: {probe_epochs: 50, probe_milestones: [5, 15, 25]}
        search: {}
      tip_adapter: {}
      Tip-Adapter (5 times the epochs): {method: tip_adapter, params: {epochs: 100}}
      clap: {search: {}}
      CLAP (5 times the epochs): &longer_clap {method: clap, params: {epochs: 1500}, search: {}}
      lads: {search: {}}
      LADS (small batches, and 5 times the probe's epochs):
        method: lads
        params: {batch_size: auto, probe_epochs: 50, probe_milestones: [5, 15, 25]}
        search: {}
  - {<<: *office31, dataset: aerial6}
  - <<: *office31
    dataset: pacs
    methods:
      clap: {search: {}}
      CLAP (5 times the epochs): *longer_clap
  - <<: *office31
    dataset: domainnet_sample
    methods:
      coop: {search: {}}
      CoOp (5 times the steps): {method: coop, params: {steps: 1500}, search: {}}
