"""Save each cell's best model, and use a saved model to classify images."""
