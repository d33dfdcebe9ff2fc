"""Sweeps over `landa`: sweep file → plan → images → embeddings → trials → MLflow and reports."""
