"""Schedule and run search trials and refits, and track each cell's progress."""
