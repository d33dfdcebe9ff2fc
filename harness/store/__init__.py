"""Storage on disk: the ledger, the manifest, fitted weights and the work directory."""
