"""Split configured judges into the versions that really scored.

One configuration is several versions when another model answered behind it, when its pairwise
anchor was replaced, or across a boundary that the analyst declared.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Bools, Ints
from digline_lab.fingerprints import digest
from digline_lab.history.settings import Boundary, Settings
from digline_lab.periods import dates
from digline_lab.schema import UNNAMED_JUDGE, JudgeVersion, Tables

_SPLITTING = ("resolved_model", "anchor")


def versions(tables: Tables, criterion: str, settings: Settings) -> tuple[Ints, list[JudgeVersion]]:
    """Return each score's judge version, as a position in the list returned beside it."""
    block = tables.scores[criterion]
    codes, fingerprints = columns.codes(block, "judge")
    used = {fingerprints[code] for code in np.flatnonzero(columns.tally(codes))}
    judges = [judge for fingerprint, judge in tables.judges.items() if fingerprint in used]
    place = {judge.fingerprint: i for i, judge in enumerate(judges)}
    judge = columns.pick(np.array([place.get(f, -1) for f in fingerprints], np.int16), codes)

    def named(version: JudgeVersion) -> JudgeVersion:
        return replace(version, name=settings.names.get(version.fingerprint, version.name))

    judges = [named(version) for version in judges]
    for part in _SPLITTING:
        _split_by(block, part, judge, judges, named)
    boundaries = [b for b in settings.boundaries if b.criterion in (None, criterion)]
    if boundaries:
        when = columns.times(block, "scored_at")
        when = np.where(
            when == NEVER, _dates(tables.outputs, settings)[block["output_id"].to_numpy()], when
        )
        _split_at(sorted(boundaries, key=lambda b: b.at), when, judge, judges, named, settings)
    place = {version.fingerprint: i for i, version in enumerate(judges)}
    if same := {place[a]: place[b] for a, b in settings.same.items() if {a, b} <= place.keys()}:
        judge = np.array([same.get(i, i) for i in range(len(judges))], np.int16)[judge]
    return judge, judges


def pinned(tables: Tables, settings: Settings, kept: Bools, rows: Mapping[str, Bools]) -> Tables:
    """Write the versions into the rows, where the kept outputs and rows alone would not show them.

    Without the scores before a boundary, those after it would fall back to the earlier version.
    """
    scores, judges, apart = dict(tables.scores), dict(tables.judges), replace(settings, same={})
    for name, block in tables.scores.items():
        if not (settings.boundaries or {*_SPLITTING} & {*block.column_names}):
            continue
        if not (left := rows[name] & kept[block["output_id"].to_numpy()]).any():
            continue
        judge, found = versions(tables, name, apart)
        fingerprints = [version.fingerprint for version in found]
        alone = versions(replace(tables, scores={name: columns.keep(block, left)}), name, apart)[1]
        if {fingerprints[j] for j in np.unique(judge[left])} - {v.fingerprint for v in alone}:
            scores[name] = columns.put(block, "judge", columns.labels(judge, fingerprints))
            judges |= {v.fingerprint: v for v in found if v.fingerprint not in judges}
    return replace(tables, scores=scores, judges=judges)


def _dates(outputs: pa.Table, settings: Settings) -> Ints:
    """Date each output, by the start of its period where nothing more exact is known."""
    exact = dates(outputs)
    period, periods = settings.calendar.assign(outputs, exact)
    starts = np.array([*(NEVER if p.start is None else p.start for p in periods), NEVER])
    return np.where(exact == NEVER, starts[period], exact)


def _split_by(
    block: pa.Table,
    part: str,
    judge: Ints,
    judges: list[JudgeVersion],
    named: Callable[[JudgeVersion], JudgeVersion],
) -> None:
    """The value that a judge is first seen with, and rows that state none, keep its fingerprint."""
    codes, values = columns.codes(block, part)
    if not values:
        return
    if not len(rows := np.flatnonzero((codes >= 0) & ~columns.among(block, "purpose", "canary"))):
        return
    groups, examples = columns.group(judge[rows], codes[rows])
    since, when = np.full(len(examples), NEVER), columns.times(block, "scored_at")
    np.minimum.at(since, groups, when[rows])
    became, configured = judge[rows[examples]].copy(), list(judges)
    stated = [values[code] for code in codes[rows[examples]]]
    seen = set()
    for g in sorted(range(len(examples)), key=lambda g: (since[g], stated[g])):
        base = configured[became[g]]
        parts = {**base.parts, part: stated[g]}
        if base.fingerprint not in seen:
            seen.add(base.fingerprint)
            judges[became[g]] = replace(base, parts=parts)
            continue
        fingerprint = digest({"judge": base.fingerprint, part: stated[g]})
        version = replace(base, fingerprint=fingerprint, parts=parts)
        became[g] = _enter(judges, named(replace(version, name=f"{base.label} ({stated[g]})")))
    # A failed call names no model. It belongs to the version that was answering at the time.
    failed = np.flatnonzero((codes < 0) & ~columns.present(block, "value"))
    bases, asked = judge[rows[examples]], judge[failed]
    for g in np.argsort(since, kind="stable"):
        during = (asked == bases[g]) & (since[g] <= when[failed]) & (when[failed] != NEVER)
        judge[failed[during]] = became[g]
    judge[rows] = became[groups]


def _enter(judges: list[JudgeVersion], version: JudgeVersion) -> int:
    """Return a version's place, which rows that call it by name or fingerprint may have made."""
    for i, known in enumerate(judges):
        if known.fingerprint in (version.fingerprint, version.name):
            return i
    judges.append(version)
    return len(judges) - 1


def _split_at(
    boundaries: list[Boundary],
    when: Ints,
    judge: Ints,
    judges: list[JudgeVersion],
    named: Callable[[JudgeVersion], JudgeVersion],
    settings: Settings,
) -> None:
    """A boundary splits each model judge that scored on both sides of it."""
    moments = pd.to_datetime([b.at for b in boundaries], unit="us", utc=True)
    days = moments.tz_convert(settings.calendar.tz).strftime("%Y-%m-%d")
    era = np.searchsorted([b.at for b in boundaries], when, side="right") * (when != NEVER)
    groups, examples = columns.group(judge, era)
    became, previous, names = judge[examples].copy(), -1, {b.name for b in boundaries}
    for g, row in enumerate(examples):
        base, first, previous = judges[judge[row]], judge[row] != previous, judge[row]
        unnamed = base.fingerprint == UNNAMED_JUDGE
        settled = base.kind != "model" or "declared_from" in base.parts or base.label in names
        if settled or (first and not (unnamed and era[row])):
            continue
        boundary, day = boundaries[era[row] - 1], days[era[row] - 1]
        fingerprint = digest({"judge": base.fingerprint, "from": boundary.at})
        taken = any(j.name == boundary.name and j.fingerprint != fingerprint for j in judges)
        version = replace(
            base,
            fingerprint=fingerprint,
            name=boundary.name if boundary.name and not taken else f"{base.label} from {day}",
            parts={**base.parts, "declared_from": day},
        )
        became[g] = _enter(judges, named(version))
    for i, version in enumerate(judges):
        if version.fingerprint == UNNAMED_JUDGE and not version.name:
            judges[i] = replace(version, name=f"before {days[0]}")
    judge[:] = became[groups]
