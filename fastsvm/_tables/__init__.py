"""From named columns of cells, in a file or a frame, to the matrix that a model reads."""
