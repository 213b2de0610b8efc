"""Results as HTML, for notebooks."""

import io
from collections.abc import Callable
from typing import Any

from poolconv.checking.verdict import Verdict
from poolconv.explaining.cells import Explanation
from poolconv.output.report import Report
from poolconv.planning import Plan
from poolconv.views.text.check import verdict_view
from poolconv.views.text.explanation import explanation_view
from poolconv.views.text.plan import plan_view
from poolconv.views.text.tables import PlainConsole, View, report_view

_WIDTH = 100
_STYLE = "white-space:pre;overflow-x:auto;line-height:1.2;font-family:monospace"
_HTML = f'<pre style="{_STYLE}">{{code}}</pre>'
_VIEWS: dict[type, Callable[[Any, int], View]] = {
    Plan: plan_view,
    Report: report_view,
    Explanation: explanation_view,
    Verdict: verdict_view,
}


def as_html(subject: object) -> dict[str, str]:
    console = PlainConsole(io.StringIO(), record=True, force_jupyter=False)
    console.show(_VIEWS[type(subject)](subject, _WIDTH))
    return {"text/html": console.export_html(code_format=_HTML, inline_styles=True)}
