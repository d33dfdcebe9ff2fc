"""Images and prompts to unit-length vectors, once per content and backbone."""
