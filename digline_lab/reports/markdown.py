"""The report as Markdown: the finding, and the changelog's entries for the two periods."""

from __future__ import annotations

import re
from dataclasses import replace

from digline_lab.analyses.changelog import changelog
from digline_lab.reports.evidence import Evidence
from digline_lab.reports.page import Page, plain
from digline_lab.results import markdown_table, markdown_text


def render(lead: Page, e: Evidence) -> bytes:
    blocks = [f"# {markdown_text(lead.title)}", *map(markdown_text, lead.points)]
    if (split := e.comparison) is not None:
        rows = split.shown()
        if not e.one_scale:
            rows = rows[~rows[""].isin(["reported change", "judge"])]
        blocks += [markdown_text(split.finding), markdown_table(rows)]
        blocks += ["\n".join(f"- {markdown_text(note)}" for note in split.notes)]
    blocks += [markdown_text(e.source), _entries(e)]
    text = "\n\n".join(filter(None, blocks)).rstrip()
    return "".join(f"{plain(line)}\n" for line in text.split("\n")).encode()


def _entries(e: Evidence) -> str:
    scored = e.panel.coverage[e.first : e.last + 1].sum(axis=0).tolist()
    judges = {judge.label for judge, own in zip(e.panel.judges, scored, strict=True) if own}
    if len(judges) == 1:
        return markdown_text(f"The judge did not change from {e.before} to {e.after}.")
    log = e.result(changelog)
    entries = tuple(entry for entry in log.entries if {entry.old, entry.new} <= judges)
    notes = log.notes[len(log.entries) :]  # the first ones retell the entries
    log = replace(log, entries=entries, notes=notes)
    return re.sub("^#", "##", log.to_markdown(), flags=re.MULTILINE)
