"""From a result to a file: its name, its type and its metadata, and the report on it."""
