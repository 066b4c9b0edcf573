"""``digline-lab report``."""

from __future__ import annotations

import argparse
import re
import shlex
import sys

from digline_lab.cli import sources
from digline_lab.errors import ArgumentError, Error
from digline_lab.reports.report import FORMATS, report

_PASSED_ON = (
    *("before", "after", "by", "to", "variants", "criterion", "measure", "pass_at", "confidence"),
    *("cost_per_call", "published", "template", "text"),
)


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "report",
        help="write the slide and its backups",
        description="Report on the change between two periods, by default the last two.",
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        required=True,
        metavar="FILE",
        help=f"ending in {', '.join(FORMATS)}; may be repeated",
    )
    add = parser.add_argument_group("comparing").add_argument
    add("--before", metavar="PERIOD", help="the earlier period, as 2026Q3")
    add("--after", metavar="PERIOD", help="the later period")
    add("--by", action="append", metavar="COLUMN", help="strata; may be repeated")
    add("--to", metavar="JUDGE", help="the judge to compare under")
    add("--variants", nargs=2, metavar=("A", "B"), help="compare two variants, not two periods")
    add("--criterion", help="default: score, or the only one")
    add("--measure", help="mean (the default) or pass_rate")
    add("--pass-at", type=float, metavar="SCORE", help="the worst passing score")
    add("--confidence", type=float, help="of the intervals (default: 0.95)")
    add = parser.add_argument_group("backups").add_argument
    add(
        "--target",
        action="append",
        type=_target,
        metavar="[JUDGE=]LEVEL",
        help="as 4 or v4=4; a ceiling where lower is better",
    )
    add("--cost-per-call", type=float, metavar="DOLLARS", help="the price of a judge call")
    add("--published", metavar="FILE", help="frozen figures, to show which of them moved")
    add("--template", metavar="FILE", help="the company's .pptx or .potx")
    add("--text", action="store_true", help="quote example outputs and the judges' reasons")
    sources.add_arguments(parser)
    parser.set_defaults(run=_run)


def _target(text: str) -> tuple[str, float]:
    judge, _, level = text.rpartition("=")
    try:
        return judge, float(level)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{level!r} is no number") from None


def _run(arguments: argparse.Namespace) -> None:
    keywords = sources.given(arguments, *_PASSED_ON)
    target = _targets(arguments.target or [])
    first, *others = arguments.output
    try:
        written = report(sources.history(arguments), first, target=target, **keywords)
    except Error as error:
        raise type(error)(_as_own_flags(str(error))) from None
    for path in others:
        written.save(path)
    print(written.finding)
    for note in written.notes:
        print(f"- {sources.as_flags(_as_own_flags(note))}", file=sys.stderr)


def _as_own_flags(message: str) -> str:
    """Rewrite the calls that a message suggests as this command's flags."""
    message = re.sub(
        r"compare\(history, variants=\('([^']*)', '([^']*)'\)\)",
        lambda call: f"--variants {shlex.join(call.groups())}",
        message,
    )
    message = re.sub(r"\bafter='([^']*)'", lambda call: f"--after {shlex.quote(call[1])}", message)
    message = message.replace("compare(history, earlier, later)", "--before EARLIER --after LATER")
    return message.replace("with by=:", "with --by:")


def _targets(given: list[tuple[str, float]]) -> float | dict[str, float]:
    """Return the one bare target, or the targets by judge."""
    by_judge = dict(given)
    if len(given) > 1 and ("" in by_judge or len(by_judge) < len(given)):
        raise ArgumentError("With several targets, give each one's judge once, as --target v4=4.")
    return by_judge.get("", by_judge)
