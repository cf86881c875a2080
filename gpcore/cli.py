"""The `gpcore` command. It imports a subcommand only to run it, so that help is instant."""

import argparse
import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, NoReturn

from gpcore import __version__
from gpcore.errors import InputError, RunError

# An option that may be repeated, and takes a name and a value each time.
_NAMED_VALUES: Any = {"nargs": 2, "action": "append", "default": [], "metavar": ("NAME", "VALUE")}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="gpcore", description="Rerun two genetic-programming papers, or fit your own table."
    )
    parser.add_argument("--version", action="version", version=f"gpcore {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)

    add = command("reproduce", "regenerate a study's notebooks, figures and tables").add_argument
    add(
        "studies",
        nargs="*",
        metavar="STUDY",
        help="a bundled study, or a folder from `gpcore new` (default: the two papers)",
    )
    add("--quick", action="store_true", help="a small version of each study")
    add("--params", metavar="FILE", help="a flat YAML file of parameters")
    add("-p", **_NAMED_VALUES, dest="overrides", help="set one parameter")
    add(
        "--sweep",
        **_NAMED_VALUES,
        dest="sweeps",
        help="rerun for each value in a list, such as 10,20,40. Several sweeps make a grid",
    )
    add("--out", default="results", metavar="DIR", help="where results go (default: results)")
    add("--jobs", type=int, metavar="N", help="processes to use (default: one per core)")
    add("--scheduler", metavar="ADDRESS", help="compute the runs on this Dask cluster")

    add = command("new", "write a small study of your own, to edit and reproduce").add_argument
    add("folder", metavar="FOLDER")

    add = command("lessons", "write the course's notebooks for students").add_argument
    add("folder", metavar="FOLDER")
    add("--solutions", action="store_true", help="write the teacher's copies")
    add("--install-from", metavar="SOURCE", help="a wheel or git URL that each lesson installs")
    add("--check", action="store_true", help="check the handed-in notebooks in FOLDER")

    add = command("fit", "find a formula for a column of a table").add_argument
    add("table", metavar="TABLE", help="a CSV, workbook or Parquet file, or - for standard input")
    add("--target", metavar="COLUMN", help="the column to predict (default: the last)")
    add("--method", default="multi_align", metavar="NAME", help="default: multi_align")
    add("--formula", metavar="TEXT", help='fit this form instead, such as "a * x^b" or logistic')
    add("--max-size", type=int, metavar="N", help="the most nodes that the formula may have")
    add("--operators", metavar="LIST", help='such as "add,mul,gauss(x) = exp(-x^2)"')
    add("--loss", metavar="NAME", help="squared, absolute, relative or poisson (default: auto)")
    add("--ignore", action="append", metavar="COLUMN", help="leave this column out")
    add("--weights", metavar="COLUMN", help="the column that holds each row's relative precision")
    add("--sigma", metavar="COLUMN", help="with --formula: each row's known standard error")
    add("--group-by", metavar="COLUMN", help="keep the rows of a group together in every split")
    add("--order-by", metavar="COLUMN", help="always validate on the rows that come later")
    add("--set", **_NAMED_VALUES, dest="settings", help="any other setting of the method")
    add(
        "--refit",
        action=argparse.BooleanOptionalAction,
        help="after scoring, fit again to all rows (default: a law, or a table of under 100 rows)",
    )
    add("--report", metavar="FILE.html", help="write a page about the model and its scores")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--time-limit", type=float, metavar="SECONDS", help="stop the search after this long")
    add("--out", metavar="MODEL.json", help="save the model here")
    add(
        "--text",
        action="append",
        metavar="COLUMN",
        help="a column of labels that look like numbers",
    )
    add(
        "--number",
        action="append",
        metavar="COLUMN",
        help="a column of quantities that look like codes or an id",
    )
    _add_table_options(add)

    add = command("predict", "write a model's predictions as CSV on standard output").add_argument
    add("model", metavar="MODEL.json")
    add("table", metavar="TABLE")
    _add_table_options(add)

    add = command("export", "write a model as code").add_argument
    add("model", metavar="MODEL.json")
    add("--to", required=True, choices=["python", "c", "sql", "excel", "latex"])
    add("--out", metavar="FILE", help="write here instead of on standard output")
    add("--table", metavar="NAME", help="sql: qualify each column with this table's name")
    add("--probability", metavar="CLASS", help="sql, excel: this class's probability")
    add("--columns", nargs="+", metavar="NAME", help="excel: the sheet's headers, from column A")
    add("--split-at", metavar="LETTER", help="excel: use several cells, from this column on")

    add = command("similarity", "score how alike two nouns are").add_argument
    add("words", nargs="*", metavar="WORD")
    add("--pairs", metavar="TABLE", help="score every row of a table of word pairs")
    add("--model", metavar="MODEL.json", help="use this formula instead of the shipped one")
    _add_file_options(add)

    add = command("compile", "compile now what a first fit would wait for").add_argument
    add("what", nargs="?", choices=["all", "papers"], default="all", help="default: all")

    add = command("calibrate", "measure each operator's energy cost on this machine").add_argument
    add("--measures", nargs="+", default=[], metavar="NAME", help="word measures to price as well")
    add("--out", metavar="COSTS.json", help="save the cost table here")
    return parser


def _add_file_options(add: Callable[..., object]) -> None:
    add("--sheet", metavar="NAME", help="the sheet of a workbook to read")
    add("--header", action=argparse.BooleanOptionalAction, help="whether a row names the columns")
    add("--encoding", metavar="NAME", help="of a text file, such as cp1252 or shift_jis")


def _add_table_options(add: Callable[..., object]) -> None:
    _add_file_options(add)
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--dates", choices=["day-first", "month-first"], help="how to read 01/02/2024")


def main(argv: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):  # a column's name may be in any script
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    arguments = _parser().parse_args(argv)
    warnings.formatwarning = lambda message, *_, **__: f"gpcore: warning: {message}\n"
    try:
        _command(arguments.command).run(arguments)
        sys.stdout.flush()
    except InputError as error:
        _fail(str(error), 2)
    except RunError as error:
        _fail(str(error), 1)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 1)
    except KeyboardInterrupt:
        _fail("interrupted.", 128 + signal.SIGINT)


def _command(name: str) -> Any:
    """Libraries live as long as the process, and searching them for garbage slows the start."""
    gc.disable()
    try:
        return import_module(f"gpcore.commands.{name}")
    finally:
        gc.freeze()
        gc.enable()


def _fail(message: str, status: int) -> NoReturn:
    print(f"gpcore: {message}", file=sys.stderr)
    sys.exit(status)
