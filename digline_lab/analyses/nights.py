"""Arrange canary rows as verdicts by night and item, for each configured judge."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from digline_lab import columns
from digline_lab.columns import NEVER, Bools, Floats, Ints
from digline_lab.errors import AmbiguousError, ArgumentError, listing
from digline_lab.fingerprints import digest
from digline_lab.history import History
from digline_lab.history.criteria import Criterion
from digline_lab.periods import DAY
from digline_lab.queries.raters import WATCHING
from digline_lab.queries.scores import fetch_scores
from digline_lab.schema import Scale
from digline_lab.stats.groups import number

_PAUSE = DAY // 48  # scores closer than this belong to one run
_LONGEST_RUN = DAY // 4
_MOST_VERDICTS = 20_000_000


@dataclass(frozen=True)
class Nights:
    """One configuration's verdicts on one set of items: a row per night, a column per item.

    Attributes
    ----------
    order
        Sorts the nights of all judges in time.
    outside
        Whether a calibration case scored outside its declared band.
    models
        The models that answered each night; empty where rows do not say.
    stand_in
        Whether a stand-in, and not a provider, gave any verdict.
    """

    judge: str
    fingerprint: str
    scale: Scale
    dates: pd.DatetimeIndex
    order: Ints
    items: list[str]
    verdicts: Floats
    asked: Bools
    outside: Bools
    models: list[str]
    stand_in: bool

    def part(self, nights: slice) -> Nights:
        names = ("dates", "order", "verdicts", "asked", "outside", "models")
        return replace(self, **{name: getattr(self, name)[nights] for name in names})


def nights(history: History, scores: Criterion, since: pd.Timestamp | None) -> list[Nights]:
    """Split a criterion's canary rows by configuration, and where the items were replaced."""
    rows = fetch_scores(scores, purposes=WATCHING)
    block, outputs = rows.table, columns.take(history.tables.outputs, rows.output)
    for name in ("tenant", "suite"):
        if len(several := columns.distinct(outputs, name)) > 1:
            raise AmbiguousError(
                f"The canary rows belong to {listing(several)}. Choose with filter({name}=...)."
            )
    night, dates = _number(block, outputs, history.settings.calendar.tz)
    item, ids = columns.codes(outputs, "item_id")
    model, models = _models(history, block, outputs)
    value, when = rows.value, columns.times(block, "scored_at")
    outside = (value < columns.floats(block, "band_low") - 1e-9) | (
        value > columns.floats(block, "band_high") + 1e-9
    )
    configured, fingerprints = _configurations(history, block)
    kept = np.ones(len(block), bool) if since is None else (dates >= since)[night]
    # Of several verdicts on an item in one night the last counts: a mean would be less noisy.
    order = np.lexsort((value, when, ~np.isnan(value)))
    found: list[Nights] = []
    for code in np.unique(configured[kept]):
        at = order[(kept & (configured == code))[order]]
        (days, row), (items, column) = (
            np.unique(k[at], return_inverse=True) for k in (night, item)
        )
        if len(days) * len(items) > _MOST_VERDICTS:
            raise ArgumentError(
                f"{len(days):,} nights of {len(items):,} canary items pass the limit of "
                f"{_MOST_VERDICTS:,} verdicts. Keep the later nights with since=."
            )
        cell = np.full((len(days), len(items)), -1)
        cell[row, column] = at
        asked, names = cell >= 0, np.array([*models, ""])
        version = scores.judges[rows.judge[cell[0].max()]]
        fingerprint = fingerprints[cell[0].max()]
        whole = Nights(
            version.label,
            fingerprint,
            version.scale or (0, 1),
            dates[days],
            days,
            [ids[i] for i in items],
            np.where(asked, value[cell], np.nan),
            asked,
            asked & outside[cell],
            [", ".join(sorted(set(names[np.unique(model[c[c >= 0]])]) - {""})) for c in cell],
            bool(columns.among(block, "answered_by", "stand-in")[at].any()),
        )
        found += _by_item_set(whole)
    return found


def _by_item_set(whole: Nights) -> Iterator[Nights]:
    """A night on which most items are new begins another canary."""
    start, seen = 0, whole.asked[0].copy()
    for night, asked in enumerate(whole.asked):
        if (asked & seen).sum() * 2 < asked.sum():
            yield whole.part(slice(start, night))
            start, seen = night, asked.copy()
        seen |= asked
    yield whole.part(slice(start, None))


def _configurations(history: History, block: pa.Table) -> tuple[Ints, np.ndarray]:
    """Code each row by what was configured, and give its fingerprint."""
    codes, stamped = columns.codes(block, "judge")
    stamped = [history.settings.same.get(fingerprint, fingerprint) for fingerprint in stamped]
    keys = []
    for fingerprint in stamped:
        parts = getattr(history.tables.judges.get(fingerprint), "parts", {})
        # A digline run has no stamp, and the one composed for it covers the resolved model.
        own = {name: part for name, part in parts.items() if name != "resolved_model"}
        keys.append(digest(own) if "assertion_id" in parts else fingerprint)
    key = np.unique(keys, return_inverse=True)[1][codes]
    anchor, anchors = columns.codes(block, "anchor")
    return number(key, anchor)[0] if len(anchors) > 1 else key, np.array(stamped, object)[codes]


def _models(history: History, block: pa.Table, outputs: pa.Table) -> tuple[Ints, list[str]]:
    """The model that gave each verdict, from wherever the rows record it."""
    for table, name in ((block, "resolved_model"), (block, "model"), (outputs, "model")):
        if columns.present(table, name).any():
            codes, values = columns.codes(table, name)
            return codes, list(map(str, values))
    codes, stamped = columns.codes(block, "judge")
    parts = (getattr(history.tables.judges.get(f), "parts", {}) for f in stamped)
    return codes, [str(part.get("resolved_model") or "") for part in parts]


def _number(block: pa.Table, outputs: pa.Table, tz: str) -> tuple[Ints, pd.DatetimeIndex]:
    """Number each row's night in order of time, and give each night's date."""
    when = columns.times(block, "scored_at")
    stated, labels = columns.codes(block, "night")
    named = pd.to_datetime(
        [str(label)[:10] for label in labels], format="%Y-%m-%d", errors="coerce"
    )
    day = np.append(named.to_numpy("datetime64[D]"), np.datetime64("NaT", "D"))[stated]
    if (when == NEVER).any():
        undated = outputs["item_id"].filter(when == NEVER).unique()
        raise ArgumentError(
            f"Canary rows of {listing(undated.to_pylist(), 3)} do not say when they were scored. "
            "Give each a scored_at."
        )
    if (timed := np.isnat(day)).any():
        started = pd.to_datetime(_run_starts(when[timed]), unit="us", utc=True)
        day[timed] = started.tz_convert(tz).tz_localize(None).to_numpy("datetime64[D]")
    ordinal = np.unique(day, return_inverse=True)[1]
    night, examples = number(stated, np.where(stated < 0, ordinal, -1))
    first_day, began = np.full(len(examples), day.max()), np.full(len(examples), NEVER)
    np.minimum.at(first_day, night, day)
    np.minimum.at(began, night, when)
    order = np.lexsort((began, first_day))
    return np.argsort(order)[night], pd.DatetimeIndex(first_day[order]).as_unit("us")


def _run_starts(when: Ints) -> Ints:
    """Date a score by the start of its run, so that a run across midnight stays one night."""
    instants, at = np.unique(when, return_inverse=True)
    opens = np.append(True, np.diff(instants) > _PAUSE)
    run = np.cumsum(opens) - 1
    start, end = instants[opens][run], instants[np.append(opens[1:], True)][run]
    return np.where(end - start <= _LONGEST_RUN, start, instants)[at]
