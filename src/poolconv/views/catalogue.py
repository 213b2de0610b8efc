"""The table of named kernels."""

from poolconv.kernels import NAMED
from poolconv.views.tables import View, table


def kernels_view(width: int) -> View:
    rows = []
    for name, named in NAMED.items():
        (_, columns), weights, divisor = named.build()
        lines = [
            " ".join(f"{weight:3}" for weight in weights[start : start + columns])
            for start in range(0, len(weights), columns)
        ]
        lines[1] += f"  / {divisor}" * (divisor > 1)
        takes = [f"takes {' and '.join(f'{option}=' for option in named.takes)}"] * bool(
            named.takes
        )
        rows.append([[name, named.purpose, *takes], lines])
    yield table(["Kernel", "Weights"], rows, width)
