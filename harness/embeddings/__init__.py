"""Embedding images and prompts as unit-length vectors, cached by content and backbone."""
