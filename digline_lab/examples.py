"""Histories to try the library on."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from digline_lab.errors import ArgumentError, listing
from digline_lab.history.core import History
from digline_lab.history.loader import load
from digline_lab.synthetic import suites, variants
from digline_lab.synthetic.triage import EXAMPLE_SEED, world

_PACKAGE = Path(__file__).parent
# A wheel carries a copy of the checkout's data/samples.
SAMPLES = (
    _PACKAGE / "samples" if (_PACKAGE / "samples").is_dir() else _PACKAGE.parent / "data/samples"
)


def _larkspur() -> History:
    history = load(SAMPLES / "larkspur").with_strata(SAMPLES / "larkspur-topics.csv")
    judges = history.criterion("answer_quality").judges
    return history.with_names({judge.fingerprint: f"v{n}" for n, judge in enumerate(judges, 1)})


_EXAMPLES: dict[str, Callable[[], History]] = {
    "history": lambda: load(SAMPLES / "history", scale=(1, 5)),
    "before": lambda: load(SAMPLES / "history/1-routine.parquet", scale=(1, 5)),
    "digline": _larkspur,
    "suites": lambda: load(suites.scores(), scale=(1, 5), lower_is_better=["toxicity"]),
    "triage": lambda: load(world("product", seed=EXAMPLE_SEED), scale=(0, 1), period="M"),
    "variants": lambda: load(variants.rows(), scale=(1, 5)),
}


def example(name: str = "history") -> History:
    """Return a bundled history. All its text and scores are synthetic.

    Parameters
    ----------
    name
        ``"history"``: a help desk's answers in 2026, 4,100 a quarter, by ``topic``. Judge v4
        scored Q1 to Q3 and v5 scored Q4; v5 then re-scored all of Q3 and 400 outputs of Q1 and Q2.
        ``"before"``: the same, before anything was re-scored.
        ``"digline"``: a store that digline wrote, in which the rubric changes in October (v2)
        and the model behind an alias in December (v3).
        ``"suites"``: three suites on six criteria. A kinder judge took over two of those in
        October, and has re-scored the quarter before.
        ``"triage"``: a judge that says 91% throughout, while people pass 53 of 60 outputs in
        September and 44 of 60 in November. It has a nightly canary and a blinded re-label.
        ``"variants"``: four products' answers to 300 questions, scored by v5 and again by v6, an
        edit on trial that no longer asks for a next step.

    Examples
    --------
    >>> example().periods
    ['2026Q1', '2026Q2', '2026Q3', '2026Q4']
    """
    if not isinstance(name, str) or name not in _EXAMPLES:
        raise ArgumentError(f"The examples are {listing(_EXAMPLES)}, not {name!r}.")
    return _EXAMPLES[name]()
