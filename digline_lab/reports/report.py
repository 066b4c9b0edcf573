"""`report`: the quarterly slide and its backups, in one call."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from digline_lab.charts.typography import plain
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History
from digline_lab.history.strata import VARIANT, By
from digline_lab.records import as_path, replace_file
from digline_lab.reports import (
    cost_page,
    headline_pages,
    judge_pages,
    segment_page,
    target_page,
    traffic_page,
)
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Page, showable
from digline_lab.results import Result

File = str | os.PathLike[str]
FORMATS = (".pptx", ".html", ".xlsx", ".md", ".svg", ".png", ".pdf")


@dataclass(frozen=True, repr=False, eq=False)
class Report(Result):
    """A report's description. `finding` is the first slide's title, and the table holds the
    series that it shows. A notebook displays that slide's charts.

    Attributes
    ----------
    path
        The file that `report` wrote, if it was given one.
    """

    path: Path | None
    _headline: Page
    _backups: Callable[[], list[Page | None]]
    _evidence: Evidence
    _template: Path | None

    @cached_property
    def pages(self) -> tuple[Page, ...]:
        """The finding, and then each backup that has data behind it."""
        names = self._evidence.judges
        return (self._headline, *(showable(page, names) for page in self._backups() if page))

    def save(self, path: File) -> Path:
        """Write the report in the format that the extension names, whole or not at all."""
        path = _destination(path, self._evidence.history, self._template)
        replace_file(path, self.render(path.suffix.lower()))
        return path

    def render(self, extension: str) -> bytes:
        """Return the content of a file with this extension, such as ``".pptx"``."""
        # Each format's libraries are slow to import, and a picture needs no backups.
        from digline_lab.reports import markdown, picture, webpage, workbook

        match _format(extension):
            case ".pptx":
                from digline_lab.reports import deck

                return deck.render(self.pages, self._template)
            case ".html":
                return webpage.render(self.pages)
            case ".xlsx":
                return workbook.render(self.pages)
            case ".md":
                return markdown.render(self._headline, self._evidence)
        return picture.render(self._headline, extension[1:])

    def __repr__(self) -> str:
        written = f"Written to {self.path.name}." if self.path else ""
        notes = "\n".join(f"- {note}" for note in self.notes)
        return "\n\n".join(filter(None, [self.finding, notes, written]))

    def _repr_html_(self) -> str:
        from digline_lab.reports import webpage

        return webpage.preview(self.render(".png"), self.finding, self.notes)


def report(
    history: History,
    path: File | None = None,
    before: Any = None,
    after: Any = None,
    *,
    by: By = None,
    to: str | None = None,
    variants: Sequence[Any] | None = None,
    confidence: float = 0.95,
    target: target_page.Target | None = None,
    cost_per_call: float | None = None,
    published: File | None = None,
    template: File | None = None,
    text: bool = False,
    criterion: str | None = None,
    measure: str = "mean",
    pass_at: float | None = None,
    period: str | None = None,
    tz: str | None = None,
) -> Report:
    """Make the slide on the change between two periods, with backups for the questions after it.

    If nothing bridges the periods' judges, the report states no change. It says so, and what to
    re-score.

    Parameters
    ----------
    path
        The file to write. ``.pptx`` is a deck with native charts, ``.html`` one self-contained
        page, ``.xlsx`` every plotted value, ``.md`` the finding and the changelog entry, and
        ``.svg``, ``.png`` and ``.pdf`` the first slide's chart. `Report.save` writes further ones.
    before, after, by
        As for `compare`: by default the last two periods, skipping one that has barely begun.
        Without `by`, the backups on segments take the strata of the re-score set, or the only
        column that can serve; ``by=[]`` drops them.
    to, variants
        As for `compare`: the judge to compare under, and two variants to compare in place of two
        periods.
    target
        A level to reach, as ``4.0`` or for a rate ``0.9``; or by judge, as ``{"v4": 4.0}``.
        Where lower is better, it is a ceiling.
    cost_per_call
        The price of a judge call in dollars, for the cost of further re-scoring.
    published
        A file from `freeze_figures`, to show which of its figures have moved.
    template
        A company's ``.pptx`` or ``.potx``, whose size, layout, fonts and colours the deck takes.
    text
        Add examples with outputs' text and judges' reasons. Otherwise no format holds any.
    criterion, measure, pass_at, period, tz
        As for `compare`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.report(dl.example(), by="topic").finding.split(";")[0]
    'Quality rose 0.07 (95%: 0.03 to 0.10) from 2026Q3 to 2026Q4'
    """
    keywords = {
        "criterion": criterion,
        "measure": measure,
        "pass_at": pass_at,
        "period": period,
        "tz": tz,
    }
    evidence = Evidence.of(
        history,
        before,
        after,
        variants=variants,
        by=by,
        to=to,
        confidence=confidence,
        keywords=keywords,
    )
    template = None if template is None else as_path(template)
    path = None if path is None else _destination(path, evidence.history, template)
    targets = {} if target is None else target_page.by_judge(evidence, target)
    price = None if cost_per_call is None else cost_page.checked_price(cost_per_call)
    if not isinstance(text, bool):
        raise ArgumentError(f"text is True, to quote outputs and reasons, or False; got {text!r}.")
    moved = None if published is None else judge_pages.publications(evidence, as_path(published))

    comparison = evidence.comparison
    segmented = evidence.segmented() if comparison and by is None else evidence

    def backups() -> list[Page | None]:
        return [
            headline_pages.is_it_real(evidence, comparison) if comparison else None,
            judge_pages.revision(evidence, comparison, segmented) if comparison else None,
            moved,
            target_page.against_target(evidence, targets) if targets else None,
            traffic_page.traffic(segmented, evidence),
            segment_page.segments(segmented, comparison) if comparison else None,
            judge_pages.kinder(evidence),
            judge_pages.examples(evidence) if text else None,
            cost_page.cost(evidence, price),
        ]

    headline = showable(headline_pages.headline(evidence), evidence.judges)
    described = Report(
        finding=headline.title,
        table=headline.exhibits[0].values,
        notes=_notes(evidence, segmented),
        path=path,
        _headline=headline,
        _backups=backups,
        _evidence=evidence,
        _template=template,
    )
    if path is not None:
        described.save(path)
    return described


def _notes(evidence: Evidence, segmented: Evidence) -> tuple[str, ...]:
    """The caveats, and what the analyst could say to get a fuller report."""
    comparison = evidence.comparison
    notes = [str(evidence.outcome)] if comparison is None else list(comparison.notes)
    if evidence.skipped:
        notes.insert(
            0,
            f"{evidence.skipped} has barely begun, and is left out. To report on it, name it: "
            f"after={evidence.skipped!r}.",
        )
    if evidence.lower_is_better is None:
        notes.append(
            f"The report calls no change better or worse. Is more {evidence.name!r} worse? Then "
            f"load with lower_is_better=[{evidence.name!r}], and else with lower_is_better=[]."
        )
    columns = [name for name in evidence.history.stratum_columns if name != VARIANT]
    if comparison and columns and not segmented.by:
        notes.append(f"For the backups on segments, choose strata with by=: {listing(columns)}.")
    return tuple(map(plain, notes))


def _format(extension: str) -> str:
    if extension not in FORMATS:
        raise ArgumentError(
            f"A report's extension names its format, one of {', '.join(FORMATS)}; "
            f"got {extension or 'none'!r}."
        )
    return extension


def _destination(path: File, history: History, template: Path | None) -> Path:
    path = as_path(path)
    _format(path.suffix.lower())
    refuse_inputs(path, history, template)
    return path


def refuse_inputs(path: Path, history: History, template: Path | None = None) -> None:
    """Refuse to write over one of a history's sources, or over the template."""
    inputs = [template, *(source.location for source in history.tables.sources.values())]
    if path.exists() and any(
        file and os.path.exists(file) and path.samefile(file) for file in inputs
    ):
        raise ArgumentError(f"These results are made from {path}. Write to another file.")
