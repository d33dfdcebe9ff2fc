"""Export what the ledger records: the saved models, and the copy in MLflow."""
