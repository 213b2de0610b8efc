"""Steps bound to a size: every output size and every lost pixel, without NumPy."""
