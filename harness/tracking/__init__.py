"""The ledger, copied to MLflow: an experiment a sweep, a parent run a cell, a child run a job."""
