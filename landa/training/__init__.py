"""The training loops that methods share, and the networks that they train."""
