"""The two descriptions of a sweep: the file a user writes, and the manifest it resolves to."""
