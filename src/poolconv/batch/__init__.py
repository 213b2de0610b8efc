"""Many files: paths become jobs, and jobs become reports."""
