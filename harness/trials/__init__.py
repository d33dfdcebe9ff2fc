"""Search trials and refits: which to run, running one, and how each cell stands."""
