"""A trial in words: its finding, and sections that are shown as text, HTML or Markdown."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from digline_lab.analyses.sentences import sentence
from digline_lab.analyses.trial.outlook import (
    CHANGES,
    HOLDS,
    NOT_KNOWN,
    OPEN,
    PROBABLY_CHANGES,
    Conclusion,
)
from digline_lab.analyses.trial.where import Where
from digline_lab.results import (
    WRAPPER,
    Units,
    count,
    joined,
    markdown_table,
    markdown_text,
    percent,
)
from digline_lab.stats.intervals import Estimate

_MOST_ROWS = 25


@dataclass(frozen=True)
class Edit:
    """What the candidate does to the outputs that both judges scored."""

    old: str
    new: str
    n: int
    offset: Estimate | None
    where: Where
    moved_most: pd.DataFrame
    subject: str
    units: Units
    confidence: float
    gap: str  # a clause on the outputs that an uneven sample leaves out


@dataclass(frozen=True)
class Section:
    """A heading, some sentences and a table, all as they are written."""

    heading: str
    sentences: tuple[str, ...]
    table: pd.DataFrame = field(default_factory=pd.DataFrame)


def finding(edit: Edit, rows: Sequence[Conclusion], by_people: str | None) -> str:
    """Say what changes, where the edit acts, and what people's labels show, if anything.

    The gravest of `rows` comes first.
    """
    text = f"In place of {edit.old}, {edit.new} {_outcome(rows)}; {_action(edit)}{edit.gap}"
    if by_people not in (None, "inconclusive", "alike"):
        text += f"; by people's labels it is {by_people}"
    return f"{text}."


def _outcome(rows: Sequence[Conclusion]) -> str:
    if not rows:
        return "has no conclusion to change"
    first, total = rows[0], count(len(rows), "conclusion")
    alike = sum(row.status == first.status for row in rows)
    some = f"{alike:,} of {total}" if len(rows) > 1 else "the only conclusion"
    none = f"none of {total}" if len(rows) > 1 else "no conclusion"
    becomes = first.becomes if first.status == CHANGES else first.candidate.likeliest
    example = f"({first.about}: from {first.today.said!r} to {becomes!r})"
    return {
        CHANGES: f"changes {some} {example}",
        PROBABLY_CHANGES: f"probably changes {some} {example}",
        NOT_KNOWN: f"could not be checked on {some}",
        OPEN: f"is seen to change {none}, though the sample leaves {alike:,} open",
        HOLDS: f"changes {none}",
    }[first.status]


def _action(edit: Edit) -> str:
    named, units = edit.where.table, edit.units
    named = named[named["same_as"] == ""]
    if len(named):
        row = named.iloc[0]
        others = count(len(named) - 1, "more stratum stands", "more strata stand")
        return (
            f"it moves outputs with {row['stratum']} by {units.change(row['move'])} and the rest "
            f"by {units.change(row['rest'])}" + (f" ({others} out)" if len(named) > 1 else "")
        )
    if not len(edit.moved_most):
        return f"it moved none of {count(edit.n, 'output')}"
    if edit.offset is None:
        return "no stratum stands out"
    overall = f"it moves {edit.subject} by {units.stated(edit.offset, edit.confidence)}"
    return f"{overall}, and no stratum stands out" if edit.where.searched else overall


def conclusions_table(rows: Sequence[Conclusion], new: str) -> pd.DataFrame:
    def said(verdict: str, figure: str) -> str:
        return f"{verdict} ({figure})" if verdict and figure else verdict

    written = [
        [
            row.about,
            said(row.today.said, row.today.written),
            said(row.becomes, row.candidate.written),
            f"{row.status}: {row.why}" if row.why else row.status,
        ]
        for row in rows
    ]
    return pd.DataFrame(written, columns=["conclusion", "today", f"under {new}", "status"])


def conclusions_section(rows: Sequence[Conclusion], new: str) -> Section:
    heading = "Which conclusions change"
    if not rows:
        nothing = f"No comparison of periods or variants, target or figure is open to {new}."
        return Section(heading, (nothing,))
    tally = Counter(row.status for row in rows)
    sentences = [sentence("; ".join(f"{status}: {n:,}" for status, n in tally.items())) + "."]
    if {PROBABLY_CHANGES, OPEN, NOT_KNOWN} & set(tally):
        sentences.append(f"More re-scores by {new} would settle what is not yet certain.")
    if len(rows) > _MOST_ROWS:
        sentences.append(f"The first {_MOST_ROWS} are shown.")
    return Section(heading, tuple(sentences), conclusions_table(rows[:_MOST_ROWS], new))


def where_section(edit: Edit) -> Section:
    named, units, level = edit.where.table, edit.units, percent(edit.confidence)
    sentences = []
    if edit.offset is not None:
        sentences.append(
            f"On {count(edit.n, 'output')} that both scored, {edit.new} moves {edit.subject} by "
            f"{units.stated(edit.offset, edit.confidence)}."
        )
    searched = joined(list(edit.where.searched), 12)
    if not searched:
        sentences.append("No column has a stratum that is large enough to test.")
    elif len(named):
        sentences.append(f"Searched: {searched}. The intervals allow for that search.")
    else:
        sentences.append(f"No stratum moves clearly more or less than the rest in {searched}.")
    rows = []
    for _, row in named.iterrows():
        name = row["stratum"]
        if row["same_as"]:
            sentences.append(f"The outputs with {row['same_as']} are exactly those with {name}.")
            continue
        excess = Estimate(row["estimate"], row["low"], row["high"])
        moves = map(units.change, (row["move"], row["rest"], excess.estimate))
        rows.append([name, f"{row['n']:,}", *moves, units.changes(excess.low, excess.high)])
    headers = ["stratum", "outputs", "moves by", "the rest", "difference", level]
    return Section("Where the edit acts", tuple(sentences), pd.DataFrame(rows, columns=headers))


def moved_most_section(edit: Edit) -> Section | None:
    rows = edit.moved_most.drop(columns="output_id")
    if not len(rows):
        return None
    for column in ("old", "new"):
        rows[column] = rows[column].map("{:.4g}".format)
    written = rows.rename(columns={"old": f"under {edit.old}", "new": f"under {edit.new}"})
    return Section("The outputs that moved most", (), written)


def as_text(finding: str, sections: Sequence[Section], notes: Sequence[str]) -> str:
    blocks = [finding]
    for section in sections:
        table = section.table.to_string(index=False, na_rep="") if len(section.table) else ""
        blocks.append(
            "\n".join(filter(None, [section.heading, " ".join(section.sentences), table]))
        )
    return "\n\n".join(filter(None, [*blocks, "\n".join(f"- {note}" for note in notes)]))


def as_html(finding: str, sections: Sequence[Section], notes: Sequence[str]) -> str:
    blocks = [f'<p class="dl-finding"><strong>{html.escape(finding)}</strong></p>']
    for section in sections:
        blocks.append(f"<h4>{html.escape(section.heading)}</h4>")
        blocks.append(f"<p>{html.escape(' '.join(section.sentences))}</p>")
        if len(section.table):
            with pd.option_context("display.max_colwidth", None):
                blocks.append(section.table.to_html(index=False, border=0, na_rep=""))
    items = "".join(f"<li>{html.escape(note)}</li>" for note in notes)
    blocks.append(f'<ul style="font-size:0.9em;opacity:0.85">{items}</ul>')
    return WRAPPER.format("".join(blocks))


def as_markdown(finding: str, sections: Sequence[Section], notes: Sequence[str]) -> str:
    blocks = [f"**{markdown_text(finding)}**"]
    for section in sections:
        blocks += [
            f"### {section.heading}",
            markdown_text(" ".join(section.sentences)),
            markdown_table(section.table),
        ]
    if notes:
        blocks += ["### Notes", "\n".join(f"- {markdown_text(note)}" for note in notes)]
    return "\n\n".join(filter(None, blocks)) + "\n"
