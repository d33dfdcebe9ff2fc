"""Finding a data set's images, and splitting them."""
