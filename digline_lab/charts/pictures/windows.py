"""Hands new figures to pyplot where something could display them."""

from __future__ import annotations

import sys
from collections import deque

from matplotlib.figure import Figure

_MOST_OPEN = 16
_open: deque[Figure] = deque()


def offer(figure: Figure) -> None:
    """Let a notebook, or a script that uses pyplot, show the figure.

    A notebook closes its figures after each cell. In a script pyplot would hold them all, so the
    oldest are released; one that the caller still holds can be saved as before.
    """
    shell = "IPython" in sys.modules and sys.modules["IPython"].get_ipython()
    if not shell and "matplotlib.pyplot" not in sys.modules:
        return
    from matplotlib import pyplot

    pyplot.figure(figure)
    if not shell:
        _open.append(figure)
        if len(_open) > _MOST_OPEN:
            pyplot.close(_open.popleft())
