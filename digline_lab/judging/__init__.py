"""Calling a judge: the only code that talks to a model."""

from digline_lab.judging.failures import StoppedError
from digline_lab.judging.judge import Judge
from digline_lab.judging.rescore_result import Rescored

__all__ = ["Judge", "Rescored", "StoppedError"]
