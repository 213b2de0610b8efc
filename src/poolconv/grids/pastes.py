"""Arrays as they are pasted from programs, code and documents, where a line need not be a row."""

import math
import re
from fractions import Fraction

from poolconv.errors import PoolconvError
from poolconv.grids.columns import GROUPED
from poolconv.grids.lines import PADDING, Line, parse_number, starts_with_name

_BRACKETS = str.maketrans("(){}", "[][]")
_CALL = re.compile(  # What stands before the array in `k = np.array([`.
    r"^\s*+(?:Parameter containing:\s*+)?(?:\w++\s*+=\s*+)?"
    r"(?:[A-Za-z][\w.]*+(?=\[\s*(?:\[|$))|(?=\[)|$)"
)
_KEYWORD = re.compile(
    r"(?:^|,)\s*+(?:dtype|device|requires_grad|grad_fn|shape)=(?:\[[\d, ]*\]|<[^>]*>|[^\s,\]]+)"
    r"|,\s*+np\.\w+(?=\])"
)
_R_COLUMN, _R_ROW = re.compile(r"\[,(\d+)\]"), re.compile(r"^\s*\[(\d+),\]")
_NUMBER = r"[-+]?+(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"
_RATIO = rf"\(?\s*+(?P<top>{_NUMBER})(?:\s*+/\s*+(?P<bottom>{_NUMBER}))?\s*+\)?\s*+"
_TIMES = r"\.?[*\N{MULTIPLICATION SIGN}\N{MIDDLE DOT}]\s*+"
# As in `K = 1/16 *`, MATLAB's `1.0e+03 *`, or `1/9 [`; and as in `] / 16`.
_FACTOR_BEFORE = re.compile(
    rf"^\s*+(?:\w++\s*+=\s*+)?{_RATIO}(?:{_TIMES}(?![-+.\d])|(?(bottom)(?=\[)|(?!)))"
)
_FACTOR_AFTER = re.compile(rf"(?<=[\])}}])\s*+(?:{_TIMES}|(?P<over>\.?/)(?!.*/)\s*+){_RATIO};?$")
_MINUS = re.compile(r"^\s*+(?:\w++\s*+=\s*+)?-\s*+(?=\[|[A-Za-z][\w.]*+\(\[)")
# Each pattern of LaTeX or C, with what it is in plain brackets.
_LATEX = {
    r"\\(?:displaystyle|left|right|math[a-z]+)\b|</?math>|\\[][,]|[$&]": " ",
    r"\\[dt]?frac\s*(?:\{\s*(\d+)\s*\}|(\d))\s*(?:\{\s*(\d+)\s*\}|(\d))": r"\1\2/\3\4",
    r"(?:[(\[]\s*)?\\begin\{(?:[bpBvV]?matrix\}|array\}\{\w*\})": "[",
    r"\\end\{(?:[bpBvV]?matrix|array)\}(?:\s*[])])?[\s}.,]*$": "]",
    r"\\cdot|\\times": "*",
    r"[{}]": " ",
    r"-\s+(?=\d+/)": "-",
}
_C = {
    r"^[\w ]++(?:\[\w*\]){1,2}\s*=": "",
    r"(?<=[\d.])[fF]\b|/\*.{0,200}?\*/": "",
}
_MARKDOWN = {r"^[\s|:]*-[-\s|:]*$|^\s*\||\|\s*$": "", r" *\| *": "\t"}
_ONE_NUMBER = re.compile(r"\s*+[-+]?(?:\d*+,)?\d++\s*")


def without_code(lines: list[Line]) -> list[Line]:
    """Only brackets, all made square, are left of the code around an array."""
    bare = (Line(number, _without_code(text)) for number, text in lines)
    return [line for line in bare if line.text.strip(PADDING)]


def without_markup(lines: list[Line]) -> list[Line]:
    """A LaTeX matrix, a C initialiser or a Markdown table, in plainer signs."""
    head = "\n".join(line.text[:200] for line in lines[:20])
    if "\\begin{" in head:
        rules, lines = _LATEX, _as_one_formula(lines)
    elif re.search(r"\]\s*=\s*\{(?!\s*\{)", head) and re.search(r"\]\[\w*\]\s*=", head):
        raise PoolconvError("the C array does not show its rows; put each in braces")
    elif "{" in head:
        rules = _C
    elif re.search(r"^\s*\||-\s*\|\s*:?-", head, re.MULTILINE):
        rules = _MARKDOWN
    else:
        return lines
    for pattern, plain in rules.items():
        lines = [Line(number, re.sub(pattern, plain, text)) for number, text in lines]
    if rules is _LATEX and (command := re.search(r"\\\w+", lines[-1].text)):
        raise PoolconvError(f"{command[0]} cannot be worked out here; write it as a number")
    return [line for line in lines if line.text.strip()]


def _as_one_formula(lines: list[Line]) -> list[Line]:
    """LaTeX ends rows by `\\\\`, and its line ends mean nothing."""
    start = next(index for index, line in enumerate(lines) if "\\" in line.text)
    formula = " ".join(line.text for line in lines[start:])
    formula = re.sub(r"\\(?:begin|end)\{(?:equation|align)\*?\}", "", formula)
    if formula.count("\\begin{") > 1:
        raise PoolconvError("it holds several matrices; keep one")
    formula = re.sub(r"\\\\(?:\[\w+\])?", ";", formula)
    return [*lines[:start], Line(lines[start].number, formula)]


def split_factor(lines: list[Line]) -> tuple[Fraction | None, list[Line]]:
    """The number by which the whole array is multiplied, if any, and the lines without it."""
    lines, factors = list(lines), []
    for index, (number, text) in enumerate(lines):
        if found := _FACTOR_BEFORE.match(text) or _MINUS.match(text):
            factors.append(_fraction(found) if found.groups() else Fraction(-1))
            lines[index] = Line(number, text[found.end() :])
        if found or not starts_with_name(text):
            break
    if lines and (found := _FACTOR_AFTER.search(lines[-1].text.rstrip())):
        factors.append(_fraction(found))
        lines[-1] = lines[-1]._replace(text=lines[-1].text[: found.start()])
    return math.prod(factors, start=Fraction(1)) if factors else None, lines


def _fraction(found: re.Match[str]) -> Fraction:
    top, bottom = found["top"], found["bottom"] or "1"
    top, bottom = (bottom, top) if found.groupdict().get("over") else (top, bottom)
    if (factor := _exactly(f"{top}/{bottom}", "the factor")) is None:
        raise PoolconvError("the factor is too large")
    return factor


def scaled(cell: str, factor: Fraction, place: str) -> str:
    """The product as a fraction, so that it is rounded only once."""
    if (exact := _exactly(cell, place)) is None:
        top, bottom = parse_number(cell, place)
        return str(top / bottom * ((factor > 0) - (factor < 0)))
    return "{}/{}".format(*(exact * factor).as_integer_ratio())


def _exactly(cell: str, place: str) -> Fraction | None:
    """By way of its digits, so that 0.1 is one tenth. None for NaN and infinity."""
    top, bottom = parse_number(cell, place)
    is_finite = math.isfinite(top) and math.isfinite(bottom)
    return Fraction(repr(top)) / Fraction(repr(bottom)) if is_finite else None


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
    if ";" not in text.rstrip("; \t\n") and re.search(r"\[\s*\[|\][\s,]*\[", text):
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
