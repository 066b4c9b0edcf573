"""Tell a change in your LLM product from a change in the judge that scores it."""

from digline_lab.analyses.canary import canary
from digline_lab.analyses.changelog import changelog
from digline_lab.analyses.changes import judge_changes
from digline_lab.analyses.compare import compare
from digline_lab.analyses.figures import freeze_figures, moved_figures
from digline_lab.analyses.offsets import offsets, stability
from digline_lab.analyses.people.agreement import agreement
from digline_lab.analyses.people.control import control
from digline_lab.analyses.people.triage import triage
from digline_lab.analyses.planning import plan
from digline_lab.analyses.repeatability import judge_range
from digline_lab.analyses.restate import restate
from digline_lab.analyses.sampling import rescore_set
from digline_lab.analyses.series import series
from digline_lab.analyses.transitions import transitions
from digline_lab.analyses.version_log import log_versions
from digline_lab.errors import (
    AmbiguousError,
    ArgumentError,
    Error,
    NotComparableError,
    ReadError,
)
from digline_lab.examples import example
from digline_lab.fingerprints import fingerprint
from digline_lab.history import History, load
from digline_lab.judging import Judge, StoppedError, rescore
from digline_lab.judging.canary import freeze_canary, run_canary
from digline_lab.reports.core import report
from digline_lab.reviewing import read_review, review
from digline_lab.widgets.opening import explore

__all__ = [
    "AmbiguousError",
    "ArgumentError",
    "Error",
    "History",
    "Judge",
    "NotComparableError",
    "ReadError",
    "StoppedError",
    "agreement",
    "canary",
    "changelog",
    "compare",
    "control",
    "example",
    "explore",
    "fingerprint",
    "freeze_canary",
    "freeze_figures",
    "judge_changes",
    "judge_range",
    "load",
    "log_versions",
    "moved_figures",
    "offsets",
    "plan",
    "read_review",
    "report",
    "rescore",
    "rescore_set",
    "restate",
    "review",
    "run_canary",
    "series",
    "stability",
    "transitions",
    "triage",
]
