"""The sweep harness, which tunes, evaluates and compares the methods in `landa`.

Data flows as: sweep file → plan → images → embeddings → trials → MLflow and reports.
"""
