"""What a batch came to, without keeping its reports."""

from collections import Counter
from dataclasses import dataclass, field

from poolconv.geometry import Loss, Shape
from poolconv.pipeline.report import Report


@dataclass
class Tally:
    passed_over: Counter[str]
    statuses: Counter[str] = field(default_factory=Counter)
    sizes: Counter[tuple[Shape, Shape, Loss]] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)
    failed: list[str] = field(default_factory=list)
    clipped_low: int = 0
    clipped_high: int = 0
    missing: tuple[int, int] | None = None  # Samples in and out, if any input can have such.

    def add(self, report: Report) -> None:
        self.statuses[report.status] += 1
        self.notes.update(report.notes)
        self.clipped_low += report.clipped_low
        self.clipped_high += report.clipped_high
        if report.missing:
            before, after = self.missing or (0, 0)
            self.missing = before + report.missing[0], after + report.missing[1]
        if report.plan:
            self.sizes[report.plan.input, report.plan.output, report.plan.unread] += 1
        if report.status == "failed":
            self.failed.append(report.input)
