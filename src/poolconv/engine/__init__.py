"""Arrays in, arrays out. Every block of pixels has the axes (rows, columns, channels)."""
