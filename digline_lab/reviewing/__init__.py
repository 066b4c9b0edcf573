"""Blinded review: draw outputs for people to label, and turn their labels into scored rows."""

from digline_lab.reviewing.drawing import Review, review
from digline_lab.reviewing.labels import Labels, read_review

__all__ = ["Labels", "Review", "read_review", "review"]
