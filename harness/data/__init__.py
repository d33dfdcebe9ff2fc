"""Finding, downloading, hashing and splitting a data set's images."""
