"""Estimates of a sweep's time, memory and disk space on this machine, from short measurements."""
