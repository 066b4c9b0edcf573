"""``digline-lab report``."""

from __future__ import annotations

import argparse

from digline_lab.cli import sources


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser("report", help="write the slide, or a page, workbook or chart")
    sources.add_arguments(parser)
    parser.set_defaults(run=lambda arguments: print(sources.history(arguments)))
