"""The ways in which a call yields no reply."""

from __future__ import annotations

from typing import Any

from digline_lab.errors import Error


class StoppedError(Error):
    """A run of the judge ended early. Its verdicts are kept, and the same call resumes.

    Attributes
    ----------
    cause
        ``key``, ``quota``, ``endpoint``, ``outage``, ``cap`` or ``disk``.
    result
        From `rescore`: the result for the verdicts so far.
    """

    def __init__(self, message: str, cause: str = "outage") -> None:
        super().__init__(message)
        self.cause = cause
        self.result: Any = None


class Unanswered(Exception):
    """One call got no reply, which says nothing about the output. It is asked again next time.

    The message is short enough for the ``why`` column; `detail` is the provider's explanation.
    """

    def __init__(self, why: str, detail: str = "") -> None:
        super().__init__(why)
        self.detail = detail


class Rejected(Unanswered):
    """The provider will not take this request, as when the text is too long for the model."""


class Abandoned(Exception):
    """The run is ending, so this call is not made."""
