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

    def add(self, report: Report) -> None:
        self.statuses[report.status] += 1
        self.notes.update(report.notes)
        self.clipped_low += report.clipped_low
        self.clipped_high += report.clipped_high
        if report.plan:
            self.sizes[report.plan.input, report.plan.output, report.plan.unread] += 1
        if report.status == "failed":
            self.failed.append(report.input)
