"""The schemas of the sweep file that a user writes and of the manifest that it resolves to."""
