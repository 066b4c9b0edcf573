"""promptfoo's results, as ``promptfoo eval -o results.json`` writes them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from msgspec import Struct, field

from digline_lab.fingerprints import digest
from digline_lab.readers.documents import (
    JUDGE_FAILED,
    PRODUCT_FAILED,
    at_rows,
    decode,
    file_of,
    is_object,
    parse_time,
    read_each,
)
from digline_lab.readers.files import File
from digline_lab.readers.log_rows import LogRows, Row, text_of, without_credentials
from digline_lab.schema import Aside, JudgeVersion, ReadOptions, Source, Tables

FORMAT = "promptfoo"
_BY_A_MODEL = re.compile(
    "rubric|g-eval|model-graded|factuality|relevance|context-|select-best|similar|classifier"
    "|moderation|promptfoo:redteam"
)
_STANDS_FOR_A_RUBRIC = re.compile(r"file://.*|\s*\{\{[^{}]*\}\}\s*")
_GROUP = "assert-set"
# Releases without the `graderError` mark show a broken grade only by these reasons.
_BROKEN = re.compile(
    r"Could not extract JSON from|[\w-]+ produced malformed response|API (call )?error|No output$"
)


class Assertion(Struct, rename="camel"):
    type: str = _GROUP
    value: Any = None
    metric: str | None = None
    threshold: float | None = None
    provider: Any = None
    rubric_prompt: Any = None
    transform: Any = None
    members: list[Assertion] = field(default_factory=list, name="assert")


class Grading(Struct, rename="camel"):
    grader_error: Any = None
    rendered_assertion_value: Any = None
    rendered_grading_prompt: Any = None


class Component(Struct):
    assertion: Assertion | None = None
    score: float | None = None
    passed: bool | None = field(default=None, name="pass")
    reason: Any = None
    metadata: Grading | None = None


class Components(Struct, rename="camel"):
    component_results: list[Component] | None = None


class Options(Struct, rename="camel"):
    provider: Any = None
    rubric_prompt: Any = None


class TestCase(Struct):
    description: str | None = None
    metadata: dict[str, Any] | None = None
    options: Options = field(default_factory=Options)
    assertions: list[Assertion] = field(default_factory=list, name="assert")


class Labelled(Struct):
    id: str | None = None
    label: str | None = None
    raw: Any = None


class Response(Struct):
    output: Any = None
    cached: bool | None = None


class Result(Struct, rename="camel"):
    prompt_idx: int
    test_case: TestCase = field(default_factory=TestCase)
    test_idx: int = 0
    vars: dict[str, Any] | None = None
    prompt: Labelled = field(default_factory=Labelled)
    provider: Labelled = field(default_factory=Labelled)
    response: Response | None = None
    grading_result: Components | None = None

    @property
    def output(self) -> Any:
        return self.response.output if self.response else None


class Summary(Struct):
    timestamp: str
    results: list[Result]


class Config(Struct):
    description: str | None = None


class Document(Struct, rename="camel"):
    results: Summary
    eval_id: str | None = None
    config: Config = field(default_factory=Config)


@dataclass
class _Check:
    """One criterion under one grader in one evaluation. Each test may bring its own rubric."""

    parts: dict[str, Any]
    rubrics: dict[str, str | None]  # by item
    scores: list[Row]
    wording: str | None = None  # a digest of promptfoo's own instructions to the grader

    def continues(self, earlier: _Check) -> bool:
        """Whether nothing was edited. Adding or dropping a test is no edit."""
        if self.wording and earlier.wording and self.wording != earlier.wording:
            return False
        if shared := self.rubrics.keys() & earlier.rubrics.keys():
            return all(self.rubrics[item] == earlier.rubrics[item] for item in shared)
        mine, theirs = set(self.rubrics.values()), set(earlier.rubrics.values())
        return mine == theirs or min(len(mine), len(theirs)) > 1


def recognises(head: bytes) -> bool:
    """Tell promptfoo's results by their start."""
    if not is_object(head):
        return False
    return bool(re.search(rb'"results"\s*:\s*\{', head)) and (
        b'"evalId"' in head or b'"promptIdx"' in head
    )


def read(files: Sequence[File], options: ReadOptions) -> Tables:
    """Read evaluations together, so that an edit to a rubric shows between them."""
    log_rows = LogRows()
    lineages: dict[tuple[Any, ...], list[tuple[_Check, str]]] = defaultdict(list)
    evaluations = sorted(read_each(files, _read), key=lambda entry: (entry[0], entry[1].name))
    for time, file, document in evaluations:
        for key, check in _add_rows(file, document, time, log_rows).items():
            lineage = lineages[document.config.description, *key]
            unedited = [entry for entry in lineage if check.continues(entry[0])]
            if unedited:
                earlier, fingerprint = unedited[-1]
                earlier.rubrics |= check.rubrics
                earlier.wording = earlier.wording or check.wording
            else:
                judge = _version(check)
                fingerprint = log_rows.judges.setdefault(judge.fingerprint, judge).fingerprint
                lineage.append((check, fingerprint))
            for score in check.scores:
                score["judge"] = fingerprint
            if any(not 0 <= (score["value"] or 0) <= 1 for score in check.scores):
                log_rows.judges[fingerprint] = replace(log_rows.judges[fingerprint], scale=None)
    return log_rows.tables()


def _read(file: File) -> tuple[datetime, File, Document]:
    document = decode(file.name, file.read_bytes(), Document)
    return parse_time(file.name, "results.timestamp", document.results.timestamp), file, document


def _items(results: list[Result]) -> list[str]:
    """Name each row's test by its description, and by its variables where that is not enough."""
    pairs = [(result.test_case.description, digest(result.vars or {})) for result in results]
    tests = Counter(description for description, _ in set(pairs))
    return [
        description if description and tests[description] == 1 else f"{description or 'vars'}-{key}"
        for description, key in pairs
    ]


def _components(result: Result) -> Iterator[tuple[str, Assertion, Component]]:
    """Yield each assertion's criterion and outcome. An ungraded row has empty outcomes."""
    components = (result.grading_result and result.grading_result.component_results) or [
        Component(member)
        for assertion in result.test_case.assertions
        for member in assertion.members or [assertion]
    ]
    names: Counter[str] = Counter()
    for component in components:
        if (assertion := component.assertion) and assertion.type != _GROUP:
            name = assertion.metric or assertion.type
            names[name] += 1
            yield name if names[name] == 1 else f"{name}#{names[name]}", assertion, component


def _add_rows(
    file: File, document: Document, time: datetime, log_rows: LogRows
) -> dict[tuple[str, str], _Check]:
    """Add an evaluation's outputs and scores. The scores still lack their judge."""
    results = document.results.results
    checks: dict[tuple[str, str], _Check] = {}
    for row, (item, result) in enumerate(zip(_items(results), results, strict=True), 1):
        components = list(_components(result))
        if not components:
            log_rows.aside.append(
                Aside(file.name, "left out", "a test without assertions", row, item)
            )
            continue
        output = {
            "item_id": item,
            "suite": document.config.description,
            # Each pairing of a prompt and a provider gives its own output for a test.
            "run": f"{document.eval_id or document.results.timestamp}/{result.prompt_idx}",
            "produced_at": time,
            "has_text": result.output is not None,
            "source": file.name,
            "row": row,
            "prompt": result.prompt.label,
            "provider": result.provider.label or without_credentials(result.provider.id),
        }
        output_id = log_rows.add_output(output, result.test_case.metadata)
        for criterion, assertion, component in components:
            parts = _parts(assertion, result.test_case.options)
            check = checks.setdefault((criterion, digest(parts)), _Check(parts, {}, []))
            grading = component.metadata or Grading()
            _note_rubric(check, item, assertion, grading)
            broken = component.score == 0 and _BROKEN.match(str(component.reason))
            scored = component.score is not None and not (grading.grader_error or broken)
            why = PRODUCT_FAILED if result.output is None else JUDGE_FAILED
            score = {
                "criterion": criterion,
                "output_id": output_id,
                "value": component.score if scored else None,
                "why": None if scored else why,
                "passed": component.passed if scored else None,
                "threshold": assertion.threshold,
                "scored_at": time,
                "purpose": "routine",
                "repeat": f"test {result.test_idx}",
                "source": file.name,
                "row": row,
            }
            check.scores.append(score)
            log_rows.scores.append(score)
    log_rows.sources[file.name] = Source(FORMAT, file.location)
    if cached := sum(bool(result.response and result.response.cached) for result in results):
        log_rows.notes.append(
            f"{file.name}: outputs from promptfoo's cache ({cached:,}) are older than the "
            "evaluation that dates them."
        )
    return checks


def _parts(assertion: Assertion, options: Options) -> dict[str, Any]:
    """Return what identifies an assertion's judge, apart from its rubric."""
    parts = {"type": assertion.type, "transform": assertion.transform}
    if not _is_code(assertion.type):
        provider = without_credentials(assertion.provider or options.provider)
        if isinstance(provider, dict) and "id" in provider:
            settings = provider.get("config")
            parts = (settings if isinstance(settings, dict) else {}) | parts
            provider = provider["id"]
        parts["rubric_prompt"] = assertion.rubric_prompt or options.rubric_prompt
        parts |= {"grader": provider} if provider else {}
    return parts


def _note_rubric(check: _Check, item: str, assertion: Assertion, grading: Grading) -> None:
    rubric = text_of(assertion.value)
    if not _STANDS_FOR_A_RUBRIC.fullmatch(rubric or ""):
        check.rubrics[item] = rubric
    elif grading.rendered_assertion_value is not None:
        check.rubrics[item] = text_of(grading.rendered_assertion_value)
    elif _is_code(assertion.type) and rubric:
        check.rubrics[item] = rubric
    prompt = grading.rendered_grading_prompt
    if not check.wording and not check.parts.get("rubric_prompt") and isinstance(prompt, str):
        opening = re.match(r'\[\{"role":"system","content":"((?:[^"\\]|\\.)*+)"', prompt)
        check.wording = opening and digest({"system": opening[1]})


def _is_code(assertion_type: str) -> bool:
    return not _BY_A_MODEL.search(assertion_type)


def _version(check: _Check) -> JudgeVersion:
    parts, gaps = dict(check.parts), []
    rubrics = set(check.rubrics.values())
    if rubrics:
        per_test = f"one for each test ({digest(check.rubrics)})"
        parts["rubric"] = per_test if len(rubrics) > 1 else next(iter(rubrics))
    if check.wording:
        parts["system_prompt"] = f"wording {check.wording}"
    if not rubrics or "file://" in str([*rubrics, *check.parts.values()]):
        gaps.append("a file or variable whose content the results do not hold")
    if not _is_code(parts["type"]):
        named = "grader" in parts
        gaps.append(
            "the model that its name resolved to" if named else "promptfoo's default grader"
        )
    fingerprint = digest({key: value for key, value in parts.items() if value is not None})
    kind = "code" if _is_code(parts["type"]) else "model"
    return JudgeVersion(fingerprint, kind=kind, parts=parts, gaps=tuple(gaps), scale=(0.0, 1.0))


def fetch(source: Source, rows: Sequence[int]) -> list[dict[str, Any]]:
    """Return the text of results, by their position in the file, from 1."""
    _, file, document = _read(file_of(source))
    results = document.results.results
    fetched = []
    for item, result in at_rows(file, list(zip(_items(results), results, strict=True)), rows):
        components = sorted(_components(result), key=lambda entry: _is_code(entry[1].type))
        reasons = {criterion: text_of(component.reason) for criterion, _, component in components}
        fetched.append(
            {
                "item_id": item,
                "input": text_of(result.prompt.raw),
                "output": text_of(result.output),
                "reason": next(iter(reasons.values()), None),
                "reasons": reasons,
            }
        )
    return fetched
