"""Ready matrices, shipped as `envmatrix.matrices`."""
