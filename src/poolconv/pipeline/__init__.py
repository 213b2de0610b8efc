"""One file from its header to its output: the only place where engine and formats meet."""
