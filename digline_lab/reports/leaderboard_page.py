"""The leaderboard's slide."""

from __future__ import annotations

from pathlib import Path

from digline_lab.analyses.leaderboard import Leaderboard, rank_words
from digline_lab.analyses.restated import ESTIMATED
from digline_lab.analyses.sentences import sentence
from digline_lab.charts import rankings
from digline_lab.history import History
from digline_lab.records import as_path, replace_file
from digline_lab.reports.files import File, destination, render_pages
from digline_lab.reports.page import Page, Table, showable
from digline_lab.results import count, joined, markdown_table, markdown_text, percent

_MOST_ROWS = 12
_MOST_FLIPS = 2


def save(board: Leaderboard, history: History, path: File, template: File | None) -> Path:
    """Write the slide in the format that the extension names, whole or not at all."""
    theme = None if template is None else as_path(template)
    path = destination(path, history, theme)
    extension = path.suffix.lower()
    if extension == ".md":
        replace_file(path, _markdown(board))
    else:
        replace_file(path, render_pages([page(board)], extension, theme))
    return path


def page(board: Leaderboard) -> Page:
    """Describe the slide: the paired gaps to the leader, beside the ranks."""
    described = Page(
        answer=board.headline,
        exhibits=(rankings.gaps_to_leader(board, _MOST_ROWS), _table(board)),
        points=_points(board),
        footnote=_footnote(board),
        method=(board.finding, *board.notes),
        data={"Pairs": board.pairs, **({"Flips": board.flips} if board.against else {})},
    )
    return showable(described, filter(None, [board.to, board.against]))


def _table(board: Leaderboard) -> Table:
    rows, header = [], ["Variant", f"Under {board.to}", "Rank", "Could be"]
    header += [f"Under {board.against}", "Rank"] if board.against else []
    for row in board.table.head(_MOST_ROWS).itertuples():
        level = board.units.level(row.estimate) + "°" * (row.basis == ESTIMATED)
        cells = [row.variant, level or "not known", rank_words(row.rank, row.rank)]
        cells.append(rank_words(row.rank_low, row.rank_high))
        if board.against_units:
            level = board.against_units.level(row.against_estimate)
            cells.append(level + "°" * (row.against_basis == ESTIMATED) or "not known")
            cells.append(rank_words(row.against_rank, row.against_rank))
        rows.append(tuple(cells))
    heading = sentence(board.subject) + (", where lower is better" if board.lower_is_better else "")
    if len(board.table) > _MOST_ROWS:
        heading += f": the best {_MOST_ROWS} of {len(board.table)}"
    leads_alone = board.table["rank_high"].iloc[0] == 1
    return Table(
        name="Leaderboard",
        heading=heading,
        header=tuple(header),
        rows=tuple(rows),
        values=board.table,
        strong=(0,) if leads_alone else (),
    )


def _points(board: Leaderboard) -> tuple[str, ...]:
    points, sure = [], board.flips[board.flips["sure"]]
    for row in sure.head(_MOST_FLIPS).itertuples():
        theirs = (board.against_units or board.units).change(abs(row.against_estimate), "")
        points.append(
            f"{row.ahead} beats {row.behind} by {board.units.change(abs(row.estimate), '')} "
            f"under {board.to}, and loses by {theirs} under {board.against}."
        )
    if board.against and len(board.flips) > len(points):
        more = "more " if points else ""
        pairs = count(len(board.flips) - len(points), f"{more}pair changes", f"{more}pairs change")
        by_chance = len(board.flips) - len(sure)
        chance = f"; for {by_chance:,} that may be chance" if by_chance else ""
        chance = chance if len(sure) > len(points) else ", which may be chance"
        points.append(f"{pairs} places between the two judges{chance}.")
    elif board.against and not points:
        points.append(f"No pair changes places between {board.against} and {board.to}.")
    if unranked := board.table["variant"][board.table["rank"].isna()].tolist():
        points.insert(0, f"Not ranked, for want of scores by {board.to}: {joined(unranked, 4)}.")
    told_apart, pairs = int(board.pairs["sure"].sum()), count(len(board.pairs), "pair")
    clear = f"Under {board.to}, the order is clear in {told_apart:,} of {pairs}."
    if doubts := board.pairs["doubt"][board.pairs["doubt"] != ""].tolist():
        clear += f" {count(len(doubts), 'more is', 'more are')} in doubt: {doubts[0]}."
    return (*points[:2], clear)


def _footnote(board: Leaderboard) -> str:
    text = (
        f"{count(board.table['n'].sum(), 'output')}. The whiskers and the ranges of the ranks hold "
        f"together with {percent(board.confidence)} confidence; answers to one item are paired."
    )
    if (board.table.filter(like="basis") == ESTIMATED).any(axis=None):
        text += " ° Estimated from that variant's own re-scored outputs."
    return text


def _markdown(board: Leaderboard) -> bytes:
    notes = "\n".join(f"- {markdown_text(note)}" for note in board.notes)
    blocks = [f"# {markdown_text(board.finding)}", markdown_table(board.shown()), notes]
    return ("\n\n".join(blocks) + "\n").encode()
