"""Draw a leaderboard: each variant's mean, and the range of its rank."""

from __future__ import annotations

import math

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from digline_lab.analyses.leaderboard import Leaderboard, rank_words
from digline_lab.analyses.restated import ESTIMATED
from digline_lab.analyses.sentences import sentence
from digline_lab.charts import palette
from digline_lab.charts.pictures import style
from digline_lab.charts.typography import NORMAL, SMALL
from digline_lab.results import percent

_APART = 0.16  # of a row, between each judge's mark and the row's middle


def leaderboard(board: Leaderboard, ax: Axes | None) -> Axes:
    """A row for each variant, the best first. A second judge on the same scale is drawn in grey."""
    rows = board.table.head(style.rows_in(ax))
    names = rows["variant"].tolist()
    ax = style.axes_for_rows(ax, names)
    width, both = style.inches(ax), bool(board.against and board.comparable)
    legend: style.Legend = {}
    judges = [(board.to, "", palette.BLUE, -_APART * both)]
    judges += [(str(board.against), "against_", palette.GREY, _APART)] if both else []
    for judge, prefix, colour, shift in judges:
        for y, row in enumerate(rows.to_dict("records")):
            estimate, low, high = (row[prefix + name] for name in ("estimate", "low", "high"))
            fill = palette.PAPER if row[prefix + "basis"] == ESTIMATED else colour
            ax.plot([low, high], [y + shift] * 2, color=colour, linewidth=1.4)
            ax.plot(estimate, y + shift, "o", color=colour, markerfacecolor=fill)
        legend[f"Under {judge}"] = Line2D([], [], color=colour, marker="o")
    for y, row in enumerate(rows.to_dict("records")):
        ax.annotate(
            _row_words(board, row, roomy=width > 6),
            (1, y),
            (8, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            va="center",
            fontsize=NORMAL if len(rows) <= 6 else SMALL,
        )
    style.name_rows(ax, names, width)
    style.tick_values(ax.xaxis, board.units, ticks=5)
    ax.xaxis.grid(True, color=palette.FAINT, linewidth=0.8)
    style.caption(ax, _caption(board, len(rows)))
    return style.title(ax, board.finding, legend if both else None)


def _row_words(board: Leaderboard, row: dict[str, float], *, roomy: bool) -> str:
    if math.isnan(row["estimate"]):
        return "not ranked"
    text = f"{board.units.level(row['estimate'])}   rank {row['rank']:.0f}"
    if row["rank_low"] != row["rank_high"]:
        text += f" ({rank_words(row['rank_low'], row['rank_high'])})"
    if board.against and roomy and not math.isnan(row["against_rank"]):
        text += f", was {row['against_rank']:.0f}"
    return text


def _caption(board: Leaderboard, shown: int) -> str:
    notes = [
        sentence(board.subject) + (", where lower is better." if board.lower_is_better else "."),
        f"Lines are {percent(board.confidence)} intervals; brackets give the range of a rank.",
    ]
    if board.against:
        notes.append(f"'Was' is the rank under {board.against}.")
    if (board.table.filter(like="basis") == ESTIMATED).any(axis=None):
        notes.append("Hollow marks are estimated.")
    if shown < len(board.table):
        notes.append(f"The best {shown} of {len(board.table)} are shown.")
    return " ".join(notes)
