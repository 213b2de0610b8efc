"""Fitting numbers into a terminal's width, so that it never has to wrap one."""

import textwrap
from collections.abc import Iterator
from itertools import zip_longest

_GAP = "  "


def sentence(text: str, width: int) -> list[str]:
    """Broken only at spaces."""
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def column_groups(widths: list[int], width: int, labels: int = 0) -> Iterator[list[int]]:
    """Runs of columns that fit, each after the first `labels` columns."""
    group = list(range(labels))
    for column in range(labels, len(widths)):
        if len(group) > labels and sum(widths[c] for c in (*group, column)) > width:
            yield group
            group = group[:labels]
        group = [*group, column]
    yield group


def aligned(rows: list[list[str]], width: int, labels: int = 0) -> list[str]:
    """Cells flush right. Columns that do not fit go on in a further block below."""
    columns = list(zip_longest(*rows, fillvalue=""))
    sizes = [max(map(len, column)) for column in columns]
    groups = column_groups([size + len(_GAP) for size in sizes], width + len(_GAP), labels)
    lines: list[str] = []
    for group in groups:
        if lines:
            lines.append("(continued)")
        for row in range(len(rows)):
            lines.append(_GAP.join(columns[c][row].rjust(sizes[c]) for c in group).rstrip())
    return lines
