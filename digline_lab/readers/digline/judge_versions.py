"""The criterion and the judge version behind each check of each digline run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby
from typing import Any

from digline_lab.fingerprints import digest, whole_numbers
from digline_lab.readers.digline.run_documents import Check, JudgeConfig, Run
from digline_lab.schema import JudgeVersion

MARKS_JUDGED_SINCE = (0, 14)
NEW_PROMPT_SINCE = (0, 16)  # digline reworded its own judge prompt, and no field moved
OPTIONAL_SETTINGS = ("base_url", "max_tokens", "temperature")  # left out of a document when unset
# Recorded only by later releases or by some providers, so absence says nothing.
REPORTED = ("resolved_model", "score_prompt_digest", "claim_prompt_digest")
BACKEND_ID = "fingerprint"  # moves whenever the provider redeploys
_Entry = tuple[Run, JudgeVersion]


def criteria(runs: Sequence[Run]) -> dict[Run, list[str]]:
    """Name a criterion for each check of each run; `runs` are in order of time.

    A criterion is the check's name. Further checks of that name get ``#2``, ``#3``: a check
    keeps its number while it is unedited, and an edited one takes the first that is free.
    """
    named = {}
    held: dict[tuple[str, str], dict[Check, str]] = defaultdict(dict)
    for run in runs:
        before = held[run.identity[:2]]
        now = {check: before[check] for check in run.checks if check in before}
        for check in run.checks:
            if check not in now or list(now.values()).count(now[check]) > 1:
                taken = {*now.values(), *(c.name for c in run.checks if c.name != check.name)}
                names = (check.name if n == 1 else f"{check.name}#{n}" for n in count(1))
                now[check] = next(name for name in names if name not in taken)
        before.update(now)
        named[run] = [now[check] for check in run.checks]
    return named


def judges(runs: Sequence[Run]) -> tuple[dict[tuple[Run, str], str], dict[str, JudgeVersion]]:
    """Return the fingerprint for each run and check id, and the versions they stand for."""
    judged = {id_ for run in runs for id_ in run.judged}
    code = {check.id for run in runs if _marks_judged(run) for check in run.checks} - judged
    timelines: dict[tuple[str, ...], list[_Entry]] = defaultdict(list)
    for run in runs:
        ids = dict.fromkeys(check.id for check in run.checks)
        parts, gaps = _configuration(run, alone=len(ids.keys() - code) == 1)
        for id_ in ids:
            if id_ in code:
                version = _version({"assertion_id": id_}, (), "code")
            else:
                unmarked = () if id_ in judged else ("whether a model judges this check",)
                version = _version({"assertion_id": id_} | parts, unmarked + gaps, "model")
            timelines[(*run.identity[:2], id_)].append((run, version))
    fingerprints: dict[tuple[Run, str], str] = {}
    versions: dict[str, JudgeVersion] = {}
    for (*_, id_), timeline in timelines.items():
        for run, version in _bridged(timeline):
            fingerprints[run, id_] = version.fingerprint
            known = versions.get(version.fingerprint, version)
            versions[version.fingerprint] = replace(
                known,
                parts={**known.parts, **version.parts},
                gaps=tuple(dict.fromkeys(known.gaps + version.gaps)),
            )
    return fingerprints, versions


def _marks_judged(run: Run) -> bool:
    """Whether a check without the `judged` mark is known to be code."""
    if run.judged:
        return True
    # A model that no marked check accounts for belongs to a check of the user's own class.
    config = run.header.judge_config
    return run.release >= MARKS_JUDGED_SINCE and not (config and config.identities)


def _configuration(run: Run, *, alone: bool) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Return what a run records of its judges, and what it leaves open."""
    config = run.header.judge_config or JudgeConfig()
    era = "0.16.0 or later" if run.release >= NEW_PROMPT_SINCE else "before 0.16.0"
    parts: dict[str, Any] = {}
    gaps = []
    if not config.identities:
        gaps.append("the judge's model or code, which the run does not record")
    elif len(config.identities) > 1:
        gaps.append("which of several models judged the check, and their settings")
    elif run.header.projected:
        gaps.append("the settings that projection withholds")
    else:
        withheld = sorted(set(config.withheld) - {BACKEND_ID})
        gaps += [f"{key}, which is withheld" for key in withheld]
        if "resolved_model" not in (*config.values, *withheld):
            gaps.append("the model that its name resolved to")
        if alone and config.values:  # several checks drop a setting that they disagree on
            parts = {key: None for key in OPTIONAL_SETTINGS if key not in withheld}
    parts |= {
        key: whole_numbers(value) for key, value in config.values.items() if key != BACKEND_ID
    }
    if config.identities:
        parts["identities"] = sorted(config.identities)
    parts.pop("assertion_id", None)
    return parts | {"digline_prompt": era}, tuple(gaps)


def _version(parts: dict[str, Any], gaps: tuple[str, ...], kind: str) -> JudgeVersion:
    return JudgeVersion(digest(_set(parts)), kind=kind, parts=parts, gaps=gaps, scale=(0.0, 1.0))


def _set(parts: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in parts.items() if value is not None}


def _bridged(timeline: list[_Entry]) -> list[_Entry]:
    """Keep a series whole where runs only record less than their neighbours in time.

    Upgrading digline or redacting a run changes what is written, not the judge. Such runs take
    their neighbour's fingerprint and bring their gaps along. Between two different neighbours
    that both fit they could be either, so they stay a version of their own.
    """
    stretches = [list(same) for _, same in groupby(timeline, lambda e: e[1].fingerprint)]
    for at in sorted(range(len(stretches)), key=lambda at: -len(_set(stretches[at][0][1].parts))):
        stretch = stretches[at]
        meetings = [(stretch[0], before[-1]) for before in stretches[max(at - 1, 0) : at]]
        meetings += [(stretch[-1], after[0]) for after in stretches[at + 1 : at + 2]]
        fuller = {there[1].fingerprint: there[1] for here, there in meetings if _fits(here, there)}
        if len(fuller) == 1:
            own, (other,) = stretch[0][1], fuller.values()
            unknown = sorted(_set(other.parts).keys() - own.parts.keys())
            what = "its model and settings" if "identities" in unknown else ", ".join(unknown)
            shared = (gap for gap in own.gaps if gap in other.gaps)
            joined = replace(other, gaps=(*shared, f"{what} in some of its runs"))
            stretches[at] = [(run, joined) for run, _ in stretch]
    return [entry for stretch in stretches for entry in stretch]


def _fits(here: _Entry, there: _Entry) -> bool:
    """Whether a neighbour agrees with all that a run records, and adds only what it could not."""
    (run, own), (neighbour, other) = here, there
    added = _set(other.parts).keys() - own.parts.keys()
    if not added or any(other.parts.get(key) != value for key, value in own.parts.items()):
        return False
    config = run.header.judge_config
    if not (config and config.identities):
        return not run.release  # a release that names itself would have recorded the judge
    if len(run.judged) > len(neighbour.judged) > 0:
        return True  # a further check hides every setting in which it differs
    return added <= {*REPORTED, *config.withheld}
