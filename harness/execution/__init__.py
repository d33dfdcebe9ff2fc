"""Run jobs and embed images, on this machine or on a Ray cluster."""
