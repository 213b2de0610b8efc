"""The progress bar, on standard error."""

import sys
import time

from rich import progress
from rich.text import Text

from poolconv.views.text.tables import PlainConsole

_REDRAW_SECONDS = 0.1


class _Rate(progress.ProgressColumn):
    def render(self, task: progress.Task) -> Text:
        done, unit = int(task.completed + 1e-6), task.description
        if task.total == 1 and unit == "frames":
            return Text(f"{task.percentage:3.0f}%")
        total = "" if task.total is None else f"/{task.total:.0f}"
        return Text(f"{done}{total} {task.speed or 0:.1f} {unit}/s")


class Bar:
    """It redraws when it is told of progress, and has no thread, so its process may fork."""

    def __init__(self, unit: str, total: int | None, done: float = 0) -> None:
        time_left = () if total is None else (progress.TimeRemainingColumn(), "left")
        self._bar = progress.Progress(
            progress.BarColumn(),
            _Rate(),
            *time_left,
            console=PlainConsole(sys.stderr),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        self._task = self._bar.add_task(unit, total=total, completed=done)  # type: ignore[arg-type]
        self._bar.start()
        self._drawn = time.monotonic()

    def update(self, done: float) -> None:
        is_due = time.monotonic() - self._drawn > _REDRAW_SECONDS
        self._bar.update(self._task, completed=done, refresh=is_due)
        if is_due:
            self._drawn = time.monotonic()

    def close(self) -> None:
        self._bar.stop()
