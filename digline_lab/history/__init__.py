"""A history of scores: its tables, and the per-criterion views that analyses work on."""

from digline_lab.history.core import History
from digline_lab.history.loader import load

__all__ = ["History", "load"]
