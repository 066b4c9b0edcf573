"""`report`: the quarterly slide and its backups, in one call."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

from digline_lab.analyses.common import Options
from digline_lab.errors import ArgumentError, listing
from digline_lab.history import History
from digline_lab.history.strata import By
from digline_lab.records import as_path, replace_file
from digline_lab.reports import cost_page, headline_pages, judge_pages, segment_pages, target_page
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Page, plain, showable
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
    _lead: Page
    _backups: Callable[[], list[Page | None]]
    _evidence: Evidence
    _template: Path | None

    @cached_property
    def pages(self) -> tuple[Page, ...]:
        """The finding, and then each backup that has data behind it."""
        names = self._evidence.judges
        return (self._lead, *(showable(page, names) for page in self._backups() if page))

    def save(self, path: File) -> Path:
        """Write the report in the format that the extension names, whole or not at all."""
        path = _destination(path, self._evidence.history, self._template)
        replace_file(path, self.render(path.suffix.lower()))
        return path

    def render(self, extension: str) -> bytes:
        """Return the content of a file with this extension, such as ``".pptx"``."""
        # Each format's libraries are slow to import, and a picture needs no backups.
        from digline_lab.reports import markdown, pictures, webpage, workbook

        match _format(extension):
            case ".pptx":
                from digline_lab.reports import deck

                return deck.render(self.pages, self._template)
            case ".html":
                return webpage.render(self.pages)
            case ".xlsx":
                return workbook.render(self.pages)
            case ".md":
                return markdown.render(self._lead, self._evidence)
        return pictures.render(self._lead, extension[1:])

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
    confidence: float = 0.95,
    target: target_page.Target | None = None,
    cost_per_call: float | None = None,
    published: File | None = None,
    template: File | None = None,
    text: bool = False,
    **options: Unpack[Options],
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
        As for `compare`: by default the last two periods. Without `by`, the backups on segments
        take the strata of the re-score set, or the only column that can serve; ``by=[]`` drops
        them.
    target
        A level to reach, as ``4.0`` or for a rate ``0.9``; or by judge, as ``{"v4": 4.0}``.
    cost_per_call
        The price of a judge call in dollars, for the cost of further re-scoring.
    published
        A file from `freeze_figures`, to show which of its figures have moved.
    template
        A company's ``.pptx`` or ``.potx``, whose size, layout, fonts and colours the deck takes.
    text
        Add examples with outputs' text and judges' reasons. Otherwise no format holds any.
    **options
        See `Options`.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.report(dl.example(), by="topic").finding
    'Quality rose 0.07 (95%: 0.03 to 0.10); the other 0.24 is the new judge'
    """
    e = Evidence.of(history, before, after, by, confidence, options)
    template, published = (
        None if file is None else as_path(file) for file in (template, published)
    )
    path = None if path is None else _destination(path, e.history, template)
    goals = {} if target is None else target_page.by_judge(e, target)
    price = None if cost_per_call is None else cost_page.checked(cost_per_call)
    if not isinstance(text, bool):
        raise ArgumentError(f"text is True, to quote outputs and reasons, or False; got {text!r}.")
    moved = None if published is None else judge_pages.publications(e, published)

    split = e.comparison
    segmented = e.segmented() if split and by is None else e

    def backups() -> list[Page | None]:
        return [
            headline_pages.real(e, split) if split else None,
            judge_pages.revision(e, split, segmented) if split else None,
            moved,
            target_page.page(e, goals) if goals else None,
            segment_pages.traffic(segmented, e) if split else None,
            segment_pages.worse(segmented, split) if split else None,
            judge_pages.kinder(e),
            judge_pages.examples(e) if text else None,
            cost_page.page(e, price),
        ]

    lead = showable(headline_pages.lead(e), e.judges)
    notes = [str(e.outcome)] if split is None else list(split.notes)
    if split and not segmented.by and (strata := e.history.stratum_columns):
        notes.append(f"For the backups on segments, choose strata with by=: {listing(strata)}.")
    table = lead.exhibits[0].values
    made = Report(lead.title, table, tuple(map(plain, notes)), path, lead, backups, e, template)
    if path is not None:
        made.save(path)
    return made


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
    inputs = [template, *(source.location for source in history.tables.sources.values())]
    if os.path.realpath(path) in {os.path.realpath(file) for file in inputs if file}:
        raise ArgumentError(f"The report is made from {path}. Write it to another file.")
    return path
