"""The arguments that say what to load, shared by the subcommands."""

from __future__ import annotations

import argparse
import ast
import re
import shlex
from pathlib import Path
from typing import Any

from digline_lab.errors import ArgumentError
from digline_lab.history import History, load
from digline_lab.history.project import FILE_NAME, Project, is_project, nearest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add SOURCE and the options of `load`, `with_strata` and `filter`."""
    parser.add_argument(
        "sources",
        nargs="*",
        metavar="SOURCE",
        help=f"a file, folder, glob, URL, saved history or {FILE_NAME}",
    )
    add = parser.add_argument_group("loading").add_argument
    add("--scale", nargs=2, type=float, metavar=("LOW", "HIGH"), help="the range of the scores")
    add("--period", help="Q, M, W, D, Y, or Q-JAN for a fiscal year that ends in January")
    add("--tz", help="the time zone of the periods (default: UTC)")
    add("--judge", help="the judge of rows that name none")
    add("--date", help="the date of outputs whose source states none")
    add("--encoding", help="of text files (default: utf-8)")
    add("--dayfirst", action=argparse.BooleanOptionalAction, help="read 03/04/2026 as 3 April")
    add("--sheet", action="append", help="a sheet of a workbook")
    add("--strata", metavar="FILE", help="a table of item_id and further columns")
    add("--weight", metavar="COLUMN", help="how many outputs of the traffic a row stands for")
    add("--cluster", metavar="COLUMN", help="outputs that vary together; or day, or week")
    add("--variant", metavar="COLUMN", action="append", help="which product answered")
    add(
        "--lower-is-better",
        metavar="CRITERION",
        action="append",
        help="may be repeated; 'all' for every criterion, 'none' for none",
    )
    add(
        "--order",
        metavar="FIRST,SECOND",
        type=lambda text: text.split(","),
        help="named periods from first to last",
    )
    add(
        "--value",
        metavar="LABEL=NUMBER",
        action="append",
        type=label_value,
        help="what a label stands for, or LABEL= for no score; may be repeated",
    )
    for flag, form, purpose in (
        ("--name", "FINGERPRINT=NAME", "name a judge"),
        ("--column", "FIELD=HEADER", "read a field, such as item_id, from a column, or from none"),
        ("--label", "CRITERION=WORDS", "say what to call a criterion"),
        ("--boundary", "DATE=NAME", "declare a change of judge that the rows do not show"),
        ("--filter", "COLUMN=VALUE", "keep some outputs, as suite=support"),
    ):
        add(flag, action="append", type=pair, metavar=form, help=f"{purpose}; may be repeated")


def pair(text: str) -> tuple[str, str]:
    """Read ``KEY=VALUE``."""
    key, sign, value = text.partition("=")
    if not (key and sign):
        raise argparse.ArgumentTypeError(f"{text!r} lacks a name and '='")
    return key, value


def label_value(text: str) -> tuple[str, float | None]:
    """Read ``LABEL=NUMBER``."""
    label, number = pair(text)
    return label, float(number) if number else None


def project_of(arguments: argparse.Namespace) -> Project | None:
    """Return the project file among the sources, if there is one."""
    files = list(filter(is_project, _sources(arguments)))
    return Project.read(files[0]) if files else None


def _sources(arguments: argparse.Namespace) -> list[str]:
    """Return the sources given or, without any, the nearest project file."""
    if arguments.sources:
        return arguments.sources
    if path := nearest(Path.cwd()):
        return [str(path)]
    raise ArgumentError(
        f"There is no {FILE_NAME} in this folder or above it. Name a SOURCE, or write that file "
        "with: digline-lab init SOURCE"
    )


def history(arguments: argparse.Namespace) -> History:
    """Load what `add_arguments` described."""
    loaded = load(_sources(arguments), **load_keywords(arguments))
    if arguments.strata:
        loaded = loaded.with_strata(arguments.strata)
    return loaded.filter(wanted(arguments)) if arguments.filter else loaded


def load_keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords of `load` that the flags give."""
    options = given(
        arguments,
        "scale",
        "period",
        "tz",
        "judge",
        "date",
        "encoding",
        "dayfirst",
        "sheet",
        "order",
    )
    for option, pairs in (
        ("names", arguments.name),
        ("labels", arguments.label),
        ("values", arguments.value),
        ("boundaries", arguments.boundary),
    ):
        if pairs:
            options[option] = dict(pairs)
    pairs = arguments.column or ()
    columns: dict[str, Any] = {field: header or None for field, header in pairs}
    for wide in columns.keys() & {"criteria", "judges"}:  # each may be repeated
        headers = [header for field, header in pairs if field == wide]
        columns[wide] = headers if len(headers) > 1 else columns[wide]
    columns |= given(arguments, "weight", "cluster", "variant")
    if criteria := arguments.lower_is_better:
        named = [name for name in criteria if name != "none"]
        options["lower_is_better"] = True if "all" in criteria else named
    return options | ({"columns": columns} if columns else {})


def wanted(arguments: argparse.Namespace) -> dict[str, list[str]]:
    """Return the values that ``--filter`` keeps, by column."""
    values: dict[str, list[str]] = {}
    for column, value in arguments.filter or ():
        values.setdefault(column, []).append(value)
    return values


def given(arguments: argparse.Namespace, *names: str) -> dict[str, Any]:
    """Return the options that were given, so that the library's defaults hold for the rest."""
    return {name: value for name in names if (value := getattr(arguments, name)) is not None}


def as_flags(message: str) -> str:
    """Rewrite the keywords that an error suggests as the flags that stand for them."""

    def filters(call: re.Match[str]) -> str:
        pairs = re.findall(r"(\w+)='([^']*)'", call[0])
        return " ".join(f"--filter {shlex.quote('='.join(each))}" for each in pairs)

    def columns(call: re.Match[str]) -> str:
        flags = [
            f"{field}={header or ''}"
            for field, headers in ast.literal_eval(call[1]).items()
            for header in (headers if isinstance(headers, list) else [headers])
        ]
        return " ".join(f"--column {shlex.quote(flag)}" for flag in flags)

    def sheets(call: re.Match[str]) -> str:
        names = re.findall(r"'([^']*)'", call[0])
        return " ".join(f"--sheet {shlex.quote(name)}" for name in names)

    def values(call: re.Match[str]) -> str:
        pairs = re.findall(r'"([^"]+)": ([^,{}]+)', call[0])
        spelled = {"...": "NUMBER", "None": ""}
        flags = [f"{label}={spelled.get(number, number)}" for label, number in pairs]
        return " ".join(f"--value {shlex.quote(flag)}" for flag in flags)

    def directions(call: re.Match[str]) -> str:
        names = re.findall(r"""['"]([^'"]*)['"]""", call[0]) or ["none"]
        return " ".join(f"--lower-is-better {shlex.quote(name)}" for name in names)

    def order(call: re.Match[str]) -> str:
        return "--order " + shlex.quote(",".join(re.findall(r"""['"]([^'"]*)['"]""", call[0])))

    text = r'"[^"\\\n]*"'
    entry = rf"{text}: (?:{text}|None|\[{text}(?:, {text})*\])"
    message = re.sub(rf"\bcolumns=(\{{{entry}(?:, {entry})*\}})", columns, message)
    message = re.sub(r"\bsheet=(?:'[^']*'|\[[^\]]+\])", sheets, message)
    message = message.replace("dayfirst=True", "--dayfirst")
    message = message.replace("dayfirst=False", "--no-dayfirst")
    message = re.sub(r'\bboundaries=\{"([^"]+)": "([^"]+)"\}', r"--boundary \1=\2", message)
    message = re.sub(r"\bvalues=\{[^}]*\}+", values, message)
    message = re.sub(r',? (judge|date|encoding)="([^"]*)"', r" --\1 \2", message)
    message = re.sub(r"\blower_is_better=\[[^\]]*\]", directions, message)
    message = re.sub(r"\border=\[[^\]]+\]", order, message)
    message = re.sub(r"\bfilter\((?:\w+='[^']*'(?:, )?)+\)", filters, message)
    message = re.sub(r"\bscale=\((\w+), (\w+)\)", r"--scale \1 \2", message)
    keyword = r"(?<= )(criterion|period|tz|encoding)='([^']*)'"
    return re.sub(keyword, lambda found: f"--{found[1]} {shlex.quote(found[2])}", message)
