"""The fields of promptfoo's results file that are read."""

from __future__ import annotations

from typing import Any

from msgspec import Struct, field

GROUP = "assert-set"
NamedScores = dict[str, float | bool | str | None]


class Assertion(Struct, rename="camel"):
    type: str = GROUP
    value: Any = None
    metric: str | None = None
    threshold: float | None = None
    weight: float | None = None
    provider: Any = None
    rubric_prompt: Any = None
    transform: Any = None
    members: list[Assertion] = field(default_factory=list, name="assert")


class Grading(Struct, rename="camel"):
    grader_error: Any = None
    rendered_assertion_value: Any = None
    rendered_grading_prompt: Any = None
    assertion_set: Assertion | None = None


class Component(Struct, rename="camel"):
    """The outcome of one assertion, or of a set of them."""

    assertion: Assertion | None = None
    score: float | None = None
    passed: bool | None = field(default=None, name="pass")
    reason: Any = None
    metadata: Grading | None = None
    named_scores: NamedScores | None = None
    component_results: list[Component] | None = None


class Components(Struct, rename="camel"):
    component_results: list[Component] | None = None
    named_scores: NamedScores | None = None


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
    named_scores: NamedScores | None = None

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
