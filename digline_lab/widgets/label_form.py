"""Label a review's outputs in the notebook, one at a time."""

from __future__ import annotations

import html
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import ipywidgets as w

from digline_lab.errors import Error
from digline_lab.reviewing.saved_labels import SavedLabels

if TYPE_CHECKING:
    from digline_lab.reviewing import Review

_TEXT = "white-space:pre-wrap;overflow-wrap:anywhere;line-height:1.45"
# A fixed height keeps the buttons under the pointer from one output to the next.
_CARD = "height:20em;overflow:auto;padding:0 0.8em;border:1px solid #8886;border-radius:4px"


def _block(content: str, style: str) -> str:
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{content}</div>'


class Labelling(w.VBox):
    """Shows the first output without a label, and saves each label before it moves on.

    Attributes
    ----------
    path
        The file of scored rows.
    """

    def __init__(self, review: Review, rater: str, into: str | Path) -> None:
        self._saved = SavedLabels(review.key, rater, into)
        self.path, self._key = self._saved.path, review.key
        self._rows, self._labels = review.table.to_dict("records"), self._saved.read()
        self._at = self._next_open(0)

        self._status, self._card, self._message = w.HTML(), w.HTML(), w.HTML()
        self._progress = w.IntProgress(max=len(self._rows))
        self._note = w.Text(placeholder="Note (optional), saved with the label")
        self._note.layout.width = "auto"
        self._number = w.Text(placeholder=self._key.expected)
        self._choices = {
            score: self._button(label, partial(self._give, score))
            for label, score in (self._key.choices | {"Skip": None}).items()
        }
        typed = [] if self._key.choices else [self._number, self._button("Save", self._give_typed)]
        self._inputs = [*typed, *self._choices.values()]
        self._back = self._button("Back", lambda: self._go(self._at - 1))
        self._forward = self._button("Next", lambda: self._go(self._at + 1))
        row = w.Layout(flex_flow="row wrap", justify_content="space-between")
        super().__init__(
            [
                w.HTML(_block(html.escape(review.instructions), _TEXT)),
                w.HBox([self._status, self._progress], layout=row),
                self._card,
                self._note,
                w.HBox(
                    [
                        w.HBox(self._inputs, layout=w.Layout(flex_flow="row wrap")),
                        w.HBox([self._back, self._forward]),
                    ],
                    layout=row,
                ),
                self._message,
            ],
            layout=w.Layout(max_width="60em"),
        )
        self._go(self._at)

    def _button(self, label: str, action: Callable[[], None]) -> w.Button:
        button = w.Button(description=label, layout=w.Layout(width="5.5em"))
        button.on_click(lambda _: action())
        return button

    def _next_open(self, start: int) -> int:
        """The next output without a label, going round; one past the last if there is none."""
        order = [*range(start, len(self._rows)), *range(start)]
        open_ = (at for at in order if self._rows[at]["review_id"] not in self._labels)
        return next(open_, len(self._rows))

    def _give_typed(self) -> None:
        try:
            score = float(self._number.value.replace(",", "."))
        except ValueError:
            score = math.nan
        if self._key.scale[0] <= score <= self._key.scale[1]:
            self._give(score)
        else:
            self._say(f"Not saved: a label is {self._key.expected}.")

    def _give(self, score: float | None) -> None:
        if self._at == len(self._rows):  # a click that was already on its way
            return
        try:
            self._saved.save(self._rows[self._at]["review_id"], score, self._note.value)
            self._labels = self._saved.read()
        except Error as error:
            self._say(f"Not saved: {error}")
            return
        number = self._at + 1
        self._go(self._next_open(number))
        given = self._choices[score].description if score in self._choices else f"{score:g}"
        self._say(f"Saved for output {number}: {given}.")

    def _say(self, message: str) -> None:
        self._message.value = _block(html.escape(message), _TEXT)

    def _go(self, at: int) -> None:
        total = len(self._rows)
        self._at = min(max(at, 0), total)
        ended = self._at == total
        shown = {} if ended else dict(self._rows[self._at])
        label = self._labels.get(code := shown.pop("review_id", ""), {})
        given = self._key.entries[code].turned(label.get("score")) if label else None
        done = f"{len(self._labels)} of {total} done by {self._saved.rater}"
        self._status.value = _block(
            html.escape(done if ended else f"Output {self._at + 1} · {done}"), ""
        )
        if ended:
            shown = {
                "Finished": f"The labels are in {self.path.name}. Give its folder to read_review()."
            }
        self._card.value = _block(
            "".join(
                _block(f"<b>{html.escape(name)}</b>", "margin-top:0.5em")
                + _block(html.escape(text), _TEXT)
                for name, text in shown.items()
                if text
            ),
            _CARD,
        )
        self._progress.value = len(self._labels)
        self._note.value = label.get("reason") or ""
        self._number.value = "" if given is None else f"{given:g}"
        for score, button in self._choices.items():
            button.button_style = "primary" if label and given == score else ""
        for control in (self._note, *self._inputs):
            control.disabled = ended
        self._back.disabled = not self._at
        self._forward.disabled = self._at + 1 >= total + (len(self._labels) == total)
        self._say("")
