"""Decide which jobs a sweep needs: its studies, selection rules, pruning and schedule."""
