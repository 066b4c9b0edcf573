"""Describe a leaderboard's gaps as rows of bars."""

from __future__ import annotations

from digline_lab.analyses.leaderboard import Leaderboard
from digline_lab.charts.descriptions import Bar, Bars
from digline_lab.charts.differences import bar_of
from digline_lab.stats.intervals import Estimate


def gaps_to_leader(board: Leaderboard, most: int) -> Bars:
    """A row for the leader, and one for each other variant's paired gap to it."""
    leader = board.table["variant"].iloc[0]
    figure = "lowest" if board.lower_is_better else "highest"
    bars = [Bar(leader, Estimate.exact(0.0), figure=figure, interval="", tone="neutral")]
    for row in board.pairs[board.pairs["ahead"] == leader].head(most - 1).itertuples():
        gap = -Estimate(row.estimate, row.low, row.high)
        bars.append(bar_of(row.behind, gap, board.units, "worse" if row.sure else "unclear"))
    return Bars("Gaps", f"Gap to {leader} under {board.to}", tuple(bars))
