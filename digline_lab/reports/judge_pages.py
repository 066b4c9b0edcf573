"""The backups on the judge: what it did to earlier numbers, and whether it is more right."""

from __future__ import annotations

from os import PathLike
from pathlib import Path

from digline_lab.analyses.bridging import ESTIMATED, RESCORED
from digline_lab.analyses.changes import summarise
from digline_lab.analyses.common import sentence
from digline_lab.analyses.compare import Comparison
from digline_lab.analyses.figures import moved_figures
from digline_lab.analyses.offsets import Offsets, offsets
from digline_lab.analyses.people.agreement import agreement
from digline_lab.analyses.transitions import transitions
from digline_lab.errors import AmbiguousError, ArgumentError, NotComparableError
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.headline_pages import bar, rounding
from digline_lab.reports.page import Bars, Exhibit, Page, Table
from digline_lab.results import count
from digline_lab.stats.intervals import Estimate

_MOST_ROWS = 7
_OFFSET = "New judge less old, same outputs"
_EXAMPLES = 3
_LONGEST_EXAMPLE = 600  # letters


def revision(e: Evidence, split: Comparison, segmented: Evidence) -> Page | None:
    """Why did last quarter's number change?"""
    if e.old == e.under:
        return None
    (was, now, _), restated = split.table.itertuples(), e.restated()
    units, theirs = split.units, restated.reported.units
    rows = restated.table[: e.last + 1]
    rows = rows[rows["basis"].isin([RESCORED, ESTIMATED]) & (rows["reported_by"] != e.under)]
    shown = rows.loc[: e.first][-_MOST_ROWS:] if len(rows) > _MOST_ROWS else rows
    table = Table(
        "Restated periods",
        f"As reported, and restated under {e.under}" + _part(len(shown), len(rows)),
        ("Period", "Judge", "Basis", "Reported", "Restated"),
        tuple(
            (r.period, r.reported_by, r.basis, reported, units.level(r.estimate))
            for r in shown.itertuples()
            for reported in [theirs[r.reported_by].level(r.reported)]
        ),
        rows,
        words=3,
        strong=tuple(i for i, period in enumerate(shown["period"]) if period == e.before),
    )
    exhibits: list[Exhibit] = [table] if len(shown) else []
    old, new = (e.panel.judges[e.panel.reporter(period)] for period in (e.first, e.last))
    points = [
        f"{e.new} replaced {e.old}{summarise(old, new)}.",
        f"The outputs did not change. {e.new} re-scored "
        + (
            "all"
            if now.basis == RESCORED
            else f"{now.rescored:,} of the"
            if now.rescored
            else "none of the"
        )
        + f" {e.outputs(e.first)} of {e.before}.",
    ]
    method = list(restated.notes)
    found = _offsets(segmented) if segmented.by else None
    if found is not None:
        exhibits.append(_offset_chart(found))
        points.append(found.finding + " This pools the re-scored periods." * (len(rows) > 1))
        method += found.notes
    elif e.one_scale:  # one offset pooled over all periods would not be the step in the title
        step = bar(e.before, split.instrument, units, "judge", written=split.rounded["instrument"])
        exhibits.append(Bars("Offsets", _OFFSET, (step,)))
    if not exhibits:
        return None
    last_quarter = "Q" in e.before and e.first + 2 == len(e.panel.periods)
    scores = "score an estimated" if now.basis == ESTIMATED else "score"
    return Page(
        f"Why did {'last quarter' if last_quarter else e.before}'s number change?",
        f"The outputs of {e.before} scored {theirs[e.old].level(was.estimate)} under {e.old}, and "
        f"{scores} {units.level(now.estimate)} under {e.new}",
        tuple(exhibits),
        tuple(points),
        " ".join([e.source, f"Whiskers are {e.level} intervals.", *rounding(e, split)]),
        (
            "An offset is the new judge's mean less the old one's, on outputs that both scored.",
            *dict.fromkeys(method),
        ),
        {} if found is None else {"All offsets": found.table},
    )


def _offsets(e: Evidence) -> Offsets | None:
    try:
        return e.result(offsets, e.old, e.new)
    except NotComparableError:  # another scale, or only a chain of judges between the two
        return None


def _offset_chart(found: Offsets) -> Bars:
    rows = found.table.assign(_name=found.labels).dropna(subset="estimate")
    most = rows.sort_values("estimate", key=lambda size: -size.abs(), kind="stable")[:_MOST_ROWS]
    bars = tuple(
        bar(row["_name"], Estimate(row["estimate"], row["low"], row["high"]), found.units, "judge")
        for row in most.to_dict("records")
    )
    heading = _OFFSET + _part(len(most), len(rows), "the largest ")
    return Bars("Offsets", heading, bars)


def _part(shown: int, total: int, which: str = "") -> str:
    return f": {which}{shown} of {total:,}" * (shown < total)


def publications(e: Evidence, path: str | PathLike[str]) -> Page:
    """Which published figures moved?"""
    found = moved_figures(e.history, Path(path), to=e.under)
    moved = found.table["moved"]
    rows = (found.written[moved] if moved.any() else found.written)[-_MOST_ROWS:]
    total = int(moved.sum()) or len(moved)
    answer = f"{moved.sum():,} of {count(len(moved), 'figure')}" if moved.any() else "None"
    if gone := int(found.table["now"].isna().sum()):
        answer += f"; {gone:,} cannot be computed from this data"
    table = Table(
        "Published",
        f"As published, and now{_part(len(rows), total, 'the last ')}",
        ("Publication", "Figure", "Why", "Published", "Now"),
        tuple(map(tuple, rows[["publication", "figure", "why", "published", "now"]].to_numpy())),
        found.table,
        words=3,
    )
    method = (
        found.finding,
        "Each figure is computed again with the options that it was published with. It has moved "
        "when it would be written differently.",
        *found.notes,
    )
    return Page("Which published figures moved?", answer, (table,), (), e.source, method)


def kinder(e: Evidence) -> Page | None:
    """Is the new judge more right or only kinder?"""
    people = [j for j in e.history.criterion(e.panel.criterion).judges if j.kind == "human"]
    if e.old == e.new or not people:
        return None
    try:
        found = e.result(agreement, e.old, e.new, by=())
    except (NotComparableError, AmbiguousError, ArgumentError):  # the labels cannot speak to it
        return None
    if (versions := found.versions) is None:
        return None
    units, shown = found.units, found.table
    bars = (
        bar("Score", versions.offset, units, "judge"),
        bar("Closeness to people", versions.closer, units, "product"),
    )
    table = Table(
        "Agreement",
        "Against people's labels",
        ("Judge", "Outputs", "Agreement", "Kappa", "Lean"),
        tuple(
            (r.judge, f"{r.n:,.0f}", f"{r.agreement:.0%}", kappa, units.change(r.lean))
            for r in shown.itertuples()
            for kappa in [f"{r.kappa:.2f}" if r.kappa == r.kappa else ""]
        ),
        shown,
    )
    answer = {"alike": "neither: the two differ little", "inconclusive": "the labels cannot tell"}
    points = (
        f"On {count(versions.n, 'labelled output')}, {e.new} differs from {e.old} by "
        f"{units.stated(versions.offset, e.confidence)}.",
        f"Its closeness to people differs by {units.stated(versions.closer, e.confidence)}.",
        "Lean is a judge's mean less the people's. Above zero, the judge is lenient.",
    )
    return Page(
        "Is the new judge more right or only kinder?",
        sentence(answer.get(versions.verdict, versions.verdict)),
        (Bars("Against people", f"{e.new} less {e.old}, on labelled outputs", bars), table),
        points,
        f"{e.source} Whiskers are {e.level} intervals.",
        (found.finding, *found.notes),
    )


def examples(e: Evidence) -> Page | None:
    """The outputs that the change of judge moved most, with their text and the judges' reasons."""
    if e.old == e.new:
        return None
    try:
        found = transitions(e.history, e.old, e.new, **e.options)
    except NotComparableError:
        return None
    rows = found.moved(_EXAMPLES, text=True)
    texts = rows[["output", "old_reason", "new_reason"]].astype(object).fillna("")
    if not texts.to_numpy().any():
        return None
    table = Table(
        "Examples",
        "The outputs, and each judge's reason and score",
        ("Output", f"{e.old}'s reason", f"{e.new}'s reason", e.old, e.new),
        tuple(
            (*(_opening(str(text)) for text in words), f"{row.old:.3g}", f"{row.new:.3g}")
            for words, row in zip(texts.to_numpy(), rows.itertuples(), strict=True)
        ),
        rows,
        words=3,
        prose=True,
    )
    return Page(
        "What does the new judge see differently?",
        "The outputs it moved most",
        (table,),
        (),
        f"{e.source} These are the extremes, not a sample.",
        (found.finding, *found.notes),
    )


def _opening(text: str) -> str:
    return text if len(text) <= _LONGEST_EXAMPLE else text[:_LONGEST_EXAMPLE] + "…"
