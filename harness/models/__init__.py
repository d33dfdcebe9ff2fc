"""Each cell's winner as a saved model: writing it, and using it on images."""
