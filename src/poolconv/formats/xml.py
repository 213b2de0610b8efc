"""XML in which a file describes itself."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from poolconv.errors import ReadError

_DEEPEST = 64  # Copying and writing a tree recurse.


def parse_xml(text: str | bytes) -> Element:
    """Raises `ElementTree.ParseError` if it is no XML."""
    root = ElementTree.fromstring(text)
    level = [root]
    for _ in range(_DEEPEST):
        level = [child for parent in level for child in parent]
    if level:
        raise ReadError(f"its XML metadata nests more than {_DEEPEST} deep")
    return root
