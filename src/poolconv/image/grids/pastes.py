"""Arrays as NumPy, PyTorch, MATLAB and R print them, where a line need not be a row."""

import re

from poolconv.errors import PoolconvError
from poolconv.image.grids.cells import GROUPED
from poolconv.image.grids.lines import PADDING, Line

_BRACKETS = str.maketrans("(){}", "[][]")
_CALL = re.compile(  # What stands before the array in `k = np.array([`.
    r"^\s*+(?:Parameter containing:\s*+)?(?:\w++\s*+=\s*+)?"
    r"(?:[A-Za-z][\w.]*+(?=\[\s*(?:\[|$))|(?=\[)|$)"
)
_KEYWORD = re.compile(
    r"(?:^|,)\s*+(?:dtype|device|requires_grad|grad_fn|shape)=(?:\[[\d, ]*\]|<[^>]*>|[^\s,\]]+)"
)
_R_COLUMN, _R_ROW = re.compile(r"\[,(\d+)\]"), re.compile(r"^\s*\[(\d+),\]")
_SCALE = re.compile(r"\s*1\.0+(e[-+]\d+)\s*\*\s*")
_ONE_NUMBER = re.compile(r"\s*+[-+]?(?:\d*+,)?\d++\s*")


def without_code(lines: list[Line]) -> list[Line]:
    """Only brackets, all made square, are left of the code around an array."""
    bare = (Line(number, _without_code(text)) for number, text in lines)
    return [line for line in bare if line.text.strip(PADDING)]


def split_scale(lines: list[Line]) -> tuple[str, list[Line]]:
    """The exponent of MATLAB's `1.0e+03 *`, if that is the first line, and the other lines."""
    scale = _SCALE.fullmatch(lines[0].text) if lines else None
    return (scale[1], lines[1:]) if scale else ("", lines)


def scaled(cells: list[str], exponent: str) -> list[str]:
    """Joining the digits is exact, as multiplying would not be."""
    return [cell + exponent if cell[-1].isdecimal() else cell for cell in cells]


def row_lines(lines: list[Line], typed: bool) -> list[Line]:
    """One line for each row, where brackets or semicolons mark the rows instead."""
    bracketed = any("[" in line.text or "]" in line.text for line in lines)
    if not (bracketed or typed or _semicolons_end_rows(lines)):
        return lines
    text = "\n".join(line.text for line in lines)
    if bracketed:
        _check_brackets(lines)
        text = _without_brackets(text)
    return [Line(0, row.strip()) for row in re.split(r"[;\n]", text) if row.strip()]


def _without_code(text: str) -> str:
    if not any(mark in text for mark in "()[]{}=:"):
        return text
    text = _R_ROW.sub(r'"\1"', _R_COLUMN.sub(r"V\1", text))
    return _KEYWORD.sub("", _CALL.sub("", text.translate(_BRACKETS)))


def _without_brackets(text: str) -> str:
    if re.search(r"\][\s,]*\][\s,]*\[", text):
        raise PoolconvError("the brackets nest more than two axes; save the array as NPY")
    if ";" not in text and re.search(r"\[\s*\[|\][\s,]*\[", text):
        text = text.replace("\n", " ").replace("]", "\n")  # NumPy wraps long rows.
    text = re.sub(r"[\[\]]", " ", text)
    return re.sub(r"(^|[;\n])[^\S\n]*+,", r"\1", text)  # The commas between rows.


def _check_brackets(lines: list[Line]) -> None:
    """Brackets must enclose rows. Round one number, they could be an accountant's minus sign."""
    depth = 0
    for index, line in enumerate(lines, 1):
        for piece in re.split(r"([\[\]])", line.text):
            depth += (piece == "[") - (piece == "]")
            if depth < 1 and re.search(r"\d", piece):
                raise PoolconvError(
                    f"row {index} has numbers outside the brackets; "
                    "bracket whole rows or none, and write negatives with a minus sign"
                )
    if depth:
        raise PoolconvError("the brackets do not match; was part of the grid left out?")


def _semicolons_end_rows(lines: list[Line]) -> bool:
    """Whether a file is written as kernels are typed. Otherwise `;` parts its cells."""
    if not lines or ";" not in lines[0].text:
        return False
    if len(lines) > 1 and any(";" in line.text.strip(PADDING) for line in lines):
        return False
    parts = [part.strip() for line in lines for part in line.text.split(";") if part.strip()]
    if not all(_ONE_NUMBER.fullmatch(part) for part in parts):
        if len(lines) == 1 < len(parts) and all(GROUPED.fullmatch(part) for part in parts):
            raise _one_row_or_several("grouped thousands", "drop the grouping")
        return any(re.search(r"\d[\s,]+[-+.\d]", part) for part in parts)
    if len(lines) == 1 and all("," in part for part in parts):
        raise _one_row_or_several("decimal commas", "use decimal points")
    return False


def _one_row_or_several(marks: str, way_out: str) -> PoolconvError:
    return PoolconvError(
        f"row 1 could be one row with {marks}, or several rows; "
        f"{way_out}, or use one line for each row"
    )
