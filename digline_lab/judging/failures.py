"""The ways in which a call yields no reply."""

from __future__ import annotations

import traceback
from typing import Any

from digline_lab.errors import Error
from digline_lab.judging.cases import Usage

NOT_BILLED = Usage(input=0, output=0)


class StoppedError(Error):
    """A run of the judge ended early. Its verdicts are kept, and the same call resumes.

    Attributes
    ----------
    cause
        ``key``, ``quota``, ``endpoint``, ``certificate``, ``outage``, ``batch``, ``cap`` or
        ``disk``.
    result
        From `rescore`: the result for the verdicts so far.
    """

    def __init__(self, message: str, cause: str = "outage") -> None:
        super().__init__(message)
        self.cause = cause
        self.result: Any = None

    def _render_traceback_(self) -> list[str]:
        """Have a notebook show the message, and no frames but those of a function that raised."""
        raised = traceback.format_exception(self.__cause__) if self.__cause__ else []
        return [*map(str.rstrip, raised), f"StoppedError: {self}"]


class Unanswered(Exception):
    """One call got no reply, which says nothing about the output. It is asked again next time.

    The message is short enough for the ``why`` column.

    Attributes
    ----------
    detail
        The provider's own explanation.
    status
        The HTTP status, if the provider answered at all.
    billed
        The tokens that the call used, or None if it may have used all that it could.
    """

    def __init__(
        self,
        why: str,
        *,
        detail: str = "",
        status: int | None = None,
        billed: Usage | None = NOT_BILLED,
    ) -> None:
        super().__init__(why)
        self.detail = detail
        self.status = status
        self.billed = billed

    @property
    def explained(self) -> str:
        """Why, with the provider's explanation if it gave one."""
        return f'{self}: "{self.detail}"' if self.detail else str(self)


class Transient(Unanswered):
    """A failure that may pass. `wait` is the seconds that the provider asked for."""

    wait: float | None = None


class Throttled(Transient):
    """The call met a rate limit. Waiting mends that, so it uses up no retry."""


class Rejected(Unanswered):
    """The provider will not take this request, as when the text is too long for the model."""


class Flagged(Rejected):
    """The provider's moderation refused this output, which shows that the key is good."""


class Forbidden(Unanswered):
    """A refusal that names no cause. It is the output's fault, or the key's if all get it."""


class Oversize(Unanswered):
    """The reply was larger than any verdict, and was not read to its end."""


class Abandoned(Exception):
    """The run is ending, so this call is not made."""
