"""`triage`: did the judge drift, did the human measurement change, or did the product regress?"""

from __future__ import annotations

import math
import textwrap
from dataclasses import dataclass
from typing import Any

import pandas as pd

from digline_lab.analyses.people import disagreements
from digline_lab.analyses.people.counts import from_counts
from digline_lab.analyses.people.facts import Facts
from digline_lab.analyses.people.labels import People, Reviews, part_of_scale
from digline_lab.analyses.people.rounds import Round, find_round, rounds
from digline_lab.analyses.people.triage_evidence import from_rounds
from digline_lab.analyses.people.weighing import (
    INCONCLUSIVE,
    RULED_OUT,
    SUPPORTED,
    UNTESTED,
    Scales,
    Verdict,
)
from digline_lab.analyses.sentences import sentence
from digline_lab.errors import ArgumentError
from digline_lab.history import History
from digline_lab.history.strata import By
from digline_lab.results import Pictured, count, joined
from digline_lab.stats.intervals import z_value

YES, NO, UNCLEAR, NOT_RUN = "yes", "no", "unclear", "not run"
_ANSWERS = {SUPPORTED: YES, RULED_OUT: NO, INCONCLUSIVE: UNCLEAR, UNTESTED: NOT_RUN}
_SUBJECTS = {"judge": "the judge", "humans": "the human measurement", "product": "the product"}


@dataclass(frozen=True, repr=False, eq=False)
class Triage(Pictured):
    """One row per `explanation`: its `status`, the `evidence` and the cheapest `next_step`.

    `estimate`, `low` and `high` give its size where that was measured, and `more` the outputs
    that the next step takes.

    Attributes
    ----------
    checks
        The path taken: one row per `check`, with its `answer` and `evidence`.
    window
        The last output of the earlier sample and of the later one; None without dates.
    strata
        The judge less the people in the later round, by stratum.
    missed
        The later round's outputs that the judge passed and people failed.
    """

    checks: pd.DataFrame
    window: tuple[pd.Timestamp, pd.Timestamp] | None
    strata: pd.DataFrame
    missed: pd.DataFrame

    @property
    def status(self) -> dict[str, str]:
        """Each explanation's status."""
        return dict(zip(self.table["explanation"], self.table["status"], strict=True))

    def shown(self) -> pd.DataFrame:
        shown = self.table[["explanation", "status", "evidence", "next_step"]]
        return shown.rename(columns={"next_step": "next step"})

    def __repr__(self) -> str:
        def lines(text: str, first: str = "  ") -> str:
            return textwrap.fill(text, 96, initial_indent=first, subsequent_indent="  ")

        parts = [
            f"{row.explanation}: {row.status}\n{lines(row.evidence)}\n"
            + lines(f"Next: {row.next_step}")
            for row in self.table.itertuples()
        ]
        return "\n\n".join([self.finding, *parts, "\n".join(lines(n, "- ") for n in self.notes)])

    def _repr_html_(self) -> str:
        page = super()._repr_html_()
        for tag in ("td", "th"):
            page = page.replace(f"<{tag}>", f'<{tag} style="text-align:left;vertical-align:top">')
        return page


def triage(
    history: History | None = None,
    *,
    before: Any = None,
    after: Any = None,
    by: By = None,
    people: People = None,
    margin: float | None = None,
    confidence: float = 0.95,
    judge: float | tuple[float, float] | None = None,
    relabel: Any = None,
    fingerprint: str | None = None,
    canary: str | None = None,
    criterion: str | None = None,
    measure: str = "mean",
    pass_at: float | None = None,
    period: str | None = None,
    tz: str | None = None,
) -> Triage:
    """Find out why a judge and people have parted, running the cheap and decisive checks first.

    Causes can coexist. The raters are blamed only on a re-label of the same outputs, and the
    product only once the raters are allowed for.

    Parameters
    ----------
    before, after
        Rounds of labelling, by default the last two. Without a history, how many outputs people
        passed and how many they labelled, as ``(44, 60)``.
    by
        The strata in which to compare the samples' mix and to look for the gap. By default every
        column with at most 50 values.
    people
        The raters, as for `agreement`.
    margin
        The smallest effect that matters: ``0.05`` for 5 points of a pass rate. An explanation
        is ruled out only when its interval stops short of it. By default half of the gap, within
        5% to 10% of the scale.
    judge
        Without a history: the judge's pass rate, or its rate then and now.
    relabel
        Without a history: how today's raters labelled earlier outputs, as
        ``{"n": 60, "down": 9, "up": 1}``, or less sharply as ``(45, 60)`` passed.
    fingerprint, canary
        Without a history: ``"same"`` or ``"changed"``, and ``"steady"`` or ``"moved"``.
    criterion, measure, pass_at, period, tz
        As for `series`. Against pass/fail labels a graded judge takes ``pass_at``.

    Examples
    --------
    >>> import digline_lab as dl
    >>> dl.triage(dl.example("triage")).status
    {'judge': 'ruled out', 'humans': 'ruled out', 'product': 'supported'}
    >>> dl.triage(judge=0.91, before=(53, 60), after=(44, 60)).status
    {'judge': 'untested', 'humans': 'untested', 'product': 'inconclusive'}
    """
    z_value(confidence)
    counted = {"judge": judge, "relabel": relabel, "fingerprint": fingerprint, "canary": canary}
    scoped = {"by": by, "people": people, "criterion": criterion, "pass_at": pass_at}
    scoped |= {"measure": None if measure == "mean" else measure, "period": period, "tz": tz}
    unused: dict[str, Any] = scoped if history is None else counted
    if given := [name for name, value in unused.items() if value is not None]:
        raise ArgumentError(
            f"{given[0]}= is not for triage from {'counts' if history is None else 'a history'}."
        )
    if history is None:
        facts = from_counts(judge, before, after, relabel, fingerprint, canary)
        nothing = pd.DataFrame()
        return _result(facts, margin, confidence, None, nothing, nothing, [])
    reviews = Reviews.of(
        history,
        people=people,
        criterion=criterion,
        measure=measure,
        pass_at=pass_at,
        period=period,
        tz=tz,
        confidence=confidence,
    )
    held = rounds(reviews)
    first, last = _chosen(held, before, after)
    window = None
    if first and pd.notna(start := last.moment(first.span[1])):
        window = (start, last.moment(last.span[1])) if start < last.moment(last.span[1]) else None
    strata = disagreements.gaps(last, reviews.searched(by), 1 - confidence, 0.0)
    notes = [
        "Rounds: " + joined([_described(one) for one in (first, last) if one], 2) + ".",
        *_cautions(first, last),
        *reviews.notes,
    ]
    facts = from_rounds(held, first, last, by)
    return _result(facts, margin, confidence, window, strata, disagreements.missed(last), notes)


def _chosen(held: list[Round], before: Any, after: Any) -> tuple[Round | None, Round]:
    samples = [one for one in held if len(one.outputs)]
    last = samples[-1] if after is None else find_round(held, after)
    earlier = [one for one in samples if held.index(one) < held.index(last)]
    first = (earlier[-1] if earlier else None) if before is None else find_round(held, before)
    for one in (first, last):
        if one and not len(one.outputs):
            raise ArgumentError(
                f"Round {one.name!r} only re-labels earlier outputs. It is used without being "
                "named; before= and after= take rounds with a sample of their own."
            )
    if first and first not in earlier:
        raise ArgumentError(f"Round {first.name!r} is not earlier than round {last.name!r}.")
    return first, last


def _described(one: Round) -> str:
    return f"{one.name} ({count(len(one.outputs), 'output')}, by {joined(one.raters, 3)})"


def _cautions(first: Round | None, last: Round) -> list[str]:
    notes = []
    if (last.reviews.labels.round < 0).any():
        notes.append("Labels that state no round were grouped by date; a round column settles it.")
    if any(one.weights.min() < one.weights.max() for one in (first, last) if one):
        notes.append("The samples were not drawn evenly, and are weighted to their traffic.")
    if unscored := int(pd.isna(last.judged).sum()):
        notes.append(f"Labelled in {last.name}, but not by the judge: {count(unscored, 'output')}.")
    return notes


def _result(
    facts: Facts,
    margin: float | None,
    confidence: float,
    window: tuple[pd.Timestamp, pd.Timestamp] | None,
    strata: pd.DataFrame,
    missed: pd.DataFrame,
    notes: list[str],
) -> Triage:
    if margin is None:
        gap = max((abs(e.estimate) for e in (facts.people, facts.gap) if e), default=0.0)
        margin = min(max(gap / 2, 0.05 * facts.span), 0.1 * facts.span)
    scales = Scales(facts, confidence, part_of_scale("margin", margin, facts.span))
    where = disagreements.named(strata[strata["estimate"] > 0]) if len(strata) else []
    lead = "Go through what shipped between " + (
        f"{window[0]:%Y-%m-%d} and {window[1]:%Y-%m-%d}" if window else "the two rounds"
    )
    lead += f" for {joined(where, 3)}." if where else "."
    if len(missed):
        lead += (
            f" Start from the {count(len(missed), 'output')} in .missed, which the judge passed."
        )
    verdicts = {"judge": scales.judge(), "humans": scales.humans(), "product": scales.product(lead)}
    table = pd.DataFrame(
        {"explanation": name, **one._asdict(), **vars(one.size)} for name, one in verdicts.items()
    ).drop(columns="size")
    checks = _checks(scales, verdicts["product"])
    notes = [
        checks["evidence"][0],
        *([f"The judge is kinder than people in {joined(where)}: see .strata."] if where else []),
        f"Ruled out means smaller than {facts.units.change(margin, '')}; margin= sets this.",
        *notes,
    ]
    finding = _finding(scales, verdicts, checks["answer"][0], where)
    return Triage(finding, table, tuple(notes), checks, window, strata, missed)


def _checks(scales: Scales, product: Verdict) -> pd.DataFrame:
    facts, known = scales.facts, scales.facts.instrument
    raters, mix = scales.raters(), scales.mix()
    told = {True: YES, False: NO, None: NOT_RUN}
    canary = UNCLEAR if known.blind and known.alert is False else told[known.alert]
    shifted = told[bool(facts.mix) if facts.compared else None]
    rows = [
        ("noise", "Is the gap beyond sampling noise?", *_noise(facts, scales.confidence)),
        (
            "fingerprint",
            "Did the judge's fingerprint move?",
            told[known.changed],
            f"{known.version}.",
        ),
        ("canary", "Did the canary move?", canary, f"{known.canary}."),
        ("raters", "Did the raters change?", _ANSWERS[raters.status], raters.evidence),
        ("mix", "Did the sample's mix change?", shifted, mix.evidence),
        ("product", "Did the product change?", _ANSWERS[product.status], product.evidence),
    ]
    return pd.DataFrame(rows, columns=["check", "question", "answer", "evidence"])


def _noise(facts: Facts, confidence: float) -> tuple[str, str]:
    units, parts = facts.units, []
    effects = [effect.at(confidence) for effect in (facts.people, facts.gap) if effect]
    now = units.level(facts.after.mean)
    if facts.before:
        change = units.stated(effects[0], confidence)
        parts.append(f"People went from {units.level(facts.before.mean)} to {now}: {change}.")
    else:
        parts.append(f"People say {now}.")
    if facts.gap:
        was, says = map(units.level, facts.judge)
        reading = f"went from {was} to {says}" if was not in ("", says) else f"says {says}"
        gap = units.stated(effects[-1], confidence)
        parts.append(f"The judge {reading}, and differs from the later labels by {gap}.")
    answer = YES if any(effect.excludes_zero for effect in effects) else UNCLEAR
    return answer if effects else NOT_RUN, " ".join(parts)


def _finding(scales: Scales, verdicts: dict[str, Verdict], noise: str, where: list[str]) -> str:
    def having(*statuses: str) -> list[str]:
        return [_SUBJECTS[name] for name, one in verdicts.items() if one.status in statuses]

    def are(subjects: list[str]) -> str:
        return f"{joined(subjects)} {'is' if len(subjects) == 1 else 'are'}"

    units, claims = scales.facts.units, []
    for name, one in verdicts.items():
        if one.status != SUPPORTED:
            continue
        rose, known = one.size.estimate > 0, not math.isnan(one.size.estimate)
        claim = "the product improved" if rose else "the product regressed"
        if name == "judge":
            claim = f"the judge became {'more lenient' if rose else 'stricter'}"
            claim = claim if known else "the judge changed"
        elif name == "humans":
            claim = f"the raters became {'more lenient' if rose else 'stricter'}"
            if scales.mix().status == SUPPORTED:
                both = scales.raters().status == SUPPORTED
                claim = f"{'the raters and ' * both}the sample's mix changed"
        claims.append(claim + (f" ({units.change(one.size.estimate)})" if known else ""))
    clauses = [joined(claims)]
    if not claims:
        gap = (
            "the gap is beyond sampling noise, but"
            if noise == YES
            else "no gap is established, and"
        )
        clauses = [f"{gap} no cause is shown"]
    elif where and claims[0].startswith("the product regressed"):
        clauses[0] += f", unseen by the judge in {joined(where, 2)}"
    if out := having(RULED_OUT):
        clauses.append(f"{are(out)} ruled out")
    if open_ := having(INCONCLUSIVE, UNTESTED):
        clauses.append(f"{are(open_)} still open")
    return sentence("; ".join(clauses)) + "."
