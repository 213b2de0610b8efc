"""Looking into the steps: the arithmetic behind one cell, and snapshots for figures."""
