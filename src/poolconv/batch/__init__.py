"""Many files: paths are paired with outputs, and each pair becomes a report."""
