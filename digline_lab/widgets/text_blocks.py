"""Outputs' text as HTML: escaped, never typeset, and running in its own language's direction."""

from __future__ import annotations

import unicodedata
from collections import Counter
from html import escape

_DIRECTIONS = {"L": "ltr", "R": "rtl", "AL": "rtl"}  # by Unicode's bidirectional class
_LINE = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.45;text-align:start"


def text_block(text: str) -> str:
    """Return text with a block for each line."""
    whole = _direction(text, "ltr")
    lines = "".join(
        f'<div dir="{_direction(line, whole)}" style="{_LINE}">{escape(line) or "<br>"}</div>'
        for line in text.splitlines()
    )
    return f'<div class="tex2jax_ignore mathjax_ignore">{lines}</div>'


def _direction(text: str, on_a_tie: str) -> str:
    """Return the direction of most of the words.

    A browser goes by the first letter, which fails an Arabic sentence that opens with "Wi-Fi".
    """
    words: Counter[str] = Counter()
    for word in text.split():
        classes = map(unicodedata.bidirectional, word)
        words[next((_DIRECTIONS[each] for each in classes if each in _DIRECTIONS), "")] += 1
    if words["rtl"] == words["ltr"]:
        return on_a_tie
    return "rtl" if words["rtl"] > words["ltr"] else "ltr"
