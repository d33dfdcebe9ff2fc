"""The sweeps that run by their bare name. Installed as `harness.shipped`."""
