"""Grids of numbers as text. Whole numbers are read as int64, any others as float64."""

from poolconv.formats.text.reader import TextReader
from poolconv.formats.text.writer import TextWriter

__all__ = ["TextReader", "TextWriter"]
