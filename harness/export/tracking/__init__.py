"""Copy the ledger to MLflow: an experiment per sweep, a parent run per cell, a child per job."""
