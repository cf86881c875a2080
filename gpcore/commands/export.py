"""`gpcore export`: a saved model as code."""

import argparse
import re
import sys
from pathlib import Path
from typing import Any

from gpcore.discover.export import excel_instructions
from gpcore.discover.export.contents import HEADING
from gpcore.errors import InputError
from gpcore.files import refuse_to_replace, write_atomically
from gpcore.model.loading import load
from gpcore.model.variable import Label, written_label

_OPTIONS = {  # the languages that each goes with
    "probability": ("sql", "excel"),
    "table": ("sql",),
    "columns": ("excel",),
    "split_at": ("excel",),
}
# How a file that this command wrote starts. Excel's and LaTeX's have no heading.
_EXPORT_START = {
    "python": f'"""{HEADING}',
    "c": rf"/\* {HEADING} Compile",
    "sql": rf"/\* {HEADING} \*/",
    "excel": r"=[^\r\n]*\n?\Z",
    "latex": r"[^\r\n]*\n?\Z",
}


def run(arguments: argparse.Namespace) -> None:
    options: dict[str, Any] = {}
    for name, languages in _OPTIONS.items():
        if (value := vars(arguments).get(name)) is not None:
            if arguments.to not in languages:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag} goes only with --to {' or '.join(languages)}.")
            options[name] = value
    model = load(arguments.model)
    if "probability" in options:
        options["probability"] = _class_named(arguments.probability, getattr(model, "classes", ()))
    code = getattr(model, f"to_{arguments.to}")(**options).removesuffix("\n")
    if arguments.out is None:
        print(code)
    else:
        _save(code, Path(arguments.out), arguments.to)
    if arguments.to == "excel":  # on standard error, so that the output can be pasted as it is
        note = excel_instructions(model, options.get("columns"), options.get("split_at"))
        print(f"{note} If your sheet differs, list its headers after --columns.", file=sys.stderr)


def _save(code: str, path: Path, language: str) -> None:
    def is_export(start: bytes) -> bool:
        is_named_right = language != "latex" or path.suffix == ".tex"  # any line could be LaTeX
        return is_named_right and bool(re.match(_EXPORT_START[language].encode(), start))

    refuse_to_replace(path, "--out", f"an export to {language}", is_export)
    write_atomically(path, f"{code}\n".encode())


def _class_named(text: str, classes: tuple[Label, ...]) -> Label:
    """A command line holds only text, and a class may be a number or a truth value."""
    if not classes:
        raise InputError("--probability needs a classifier. This model predicts a number.")
    named = [label for label in classes if text in (str(label), written_label(label))]
    return named[0] if named and text not in classes else text
