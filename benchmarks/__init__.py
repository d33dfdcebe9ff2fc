"""Benchmarks of the harness against straightforward baselines. See docs/performance.md."""
