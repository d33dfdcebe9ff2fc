# yaml-language-server: $schema=sweep.schema.json
# STEM's published setting on Digits-five: the network of its supplement's Table 1, trained from
# 32 by 32 pixels for 40,000 steps, with each domain in turn as the target. It needs a GPU. For a
# shorter run, pass --set params.steps=2000.
# This data set is not downloaded. Pass --set dataset.root=FOLDER, where FOLDER contains the MATLAB
# files that M3SDA's authors distribute as Digit-Five. docs/downloads.md lists them.
name: digits_five
dataset: {name: digits_five}
scenarios: leave_one_out
backbones: [pixels]
methods:
  source_only_digits: {}
  m3sda_digits: {}
  stem_digits: {}
compare: stem_digits
trials: 1
calibrate: false
seeds: [0, 1, 2]
