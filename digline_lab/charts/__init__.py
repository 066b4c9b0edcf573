"""Charts of results. They show what a result holds, and compute no statistic."""

from __future__ import annotations

import io
from importlib import import_module
from typing import TYPE_CHECKING, cast

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from digline_lab.charts import style, windows
from digline_lab.errors import ArgumentError

if TYPE_CHECKING:
    from digline_lab.results import Result

# A result's class -> "module.function" in this package, called as function(result, ax).
_CHARTS = {
    "Agreement": "people.agreement",
    "Canary": "canary_nights.canary",
    "Comparison": "waterfall.comparison",
    "Control": "people.control",
    "Offsets": "forest.offsets",
    "Plan": "plan_curve.plan",
    "RescoreSet": "matrix.rescore_set",
    "Restatement": "timeline.restatement",
    "Series": "timeline.series",
    "Stability": "forest.stability",
    "Transitions": "matrix.transitions",
    "Triage": "people.triage",
}


def draw(result: Result, ax: Axes | None = None) -> Axes:
    """Draw a result on `ax`, or on a new figure that a notebook or ``plt.show()`` displays."""
    if ax is not None and not isinstance(ax, Axes):
        raise ArgumentError(f"ax is one matplotlib Axes; got {type(ax).__name__}.")
    drawn = _draw(result, ax)
    if ax is None:
        windows.offer(cast(Figure, drawn.figure))
    return drawn


def figure(result: Result) -> Figure:
    """Draw a result on a figure that pyplot does not know: nothing shows it or keeps it alive."""
    return cast(Figure, _draw(result, None).figure)


def png(result: Result, *, dpi: float = 130) -> bytes:
    """Return a result's chart as a PNG."""
    file = io.BytesIO()
    # Fitting letters to pixels takes a tenth of the time, and a page rescales the picture anyway.
    with mpl.rc_context({"text.hinting": "no_hinting"}):
        drawn = figure(result)
        drawn.set_dpi(dpi)
        # Unlike savefig, the canvas draws the figure only once.
        FigureCanvasAgg(drawn).print_png(file, pil_kwargs={"compress_level": 1})
    return file.getvalue()


def _draw(result: Result, ax: Axes | None) -> Axes:
    known = [kind.__name__ for kind in type(result).__mro__ if kind.__name__ in _CHARTS]
    if not known:
        raise ArgumentError(f"A {type(result).__name__} has no chart.")
    module, function = _CHARTS[known[0]].split(".")
    with style.applied():
        return getattr(import_module(f"{__name__}.{module}"), function)(result, ax)
