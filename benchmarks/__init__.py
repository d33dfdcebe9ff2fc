"""The harness beside what a competent user would write. docs/performance.md has the figures."""
