"""The summary of a batch."""

from rich.text import Text

from poolconv.batch.runner import Tally
from poolconv.spelling import count, printable
from poolconv.views import phrases
from poolconv.views.text.tables import View, clipping, missing, table

_MOST_LISTED = 10


def summary_view(tally: Tally, folder: str, width: int) -> View:
    sizes = tally.sizes.most_common()
    rows = [
        [[str(files)], [str(before)], [str(after)], [phrases.loss(unread, before, slices)]]
        for (before, after, unread, slices), files in sizes[:_MOST_LISTED]
    ]
    if rest := sizes[_MOST_LISTED:]:
        losing = sum(files for (*_, unread, slices), files in rest if unread.pixels or slices)
        total, kinds = sum(files for _, files in rest), count(len(rest), "more size")
        losses = f"some in {count(losing, 'file')}" if losing else "none"
        rows.append([[str(total)], [kinds], [""], [losses]])
    if rows:
        yield table(["Files", "Input WxH", "Output WxH", "Unread in each"], rows, width)
    yield from missing(tally.missing)
    yield from clipping(tally.clipped_low, tally.clipped_high)
    for note, files in tally.notes.most_common(_MOST_LISTED):
        yield f"Note: {printable(note)} ({count(files, 'file')})."
    if len(tally.notes) > _MOST_LISTED:
        yield f"Note: {len(tally.notes) - _MOST_LISTED} more kinds; --json lists them all."
    if passed := [f"{number} {why}" for why, number in tally.passed_over.items() if number]:
        yield f"Passed over: {', '.join(passed)}."
    yield from (Text(f"Failed: {printable(name)}", "red") for name in tally.failed[:_MOST_LISTED])
    if len(tally.failed) > _MOST_LISTED:
        yield Text(f"Failed: {len(tally.failed) - _MOST_LISTED} more.", "red")
    totals = ", ".join(
        f"{number} {status}" for status, number in sorted(tally.statuses.items())[::-1]
    )
    yield f"{totals or 'No files'}; output in {printable(folder)}"
