"""Blinded review: draw outputs for people to label, and turn their labels into scored rows."""

from digline_lab.reviewing.filled_sheets import Labels
from digline_lab.reviewing.review import Review

__all__ = ["Labels", "Review"]
