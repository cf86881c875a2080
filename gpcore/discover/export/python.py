"""A model as the source of a module that needs only NumPy."""

import math
import re

from gpcore.discover.export.contents import HEADING, Contents, Exportable, as_lookup
from gpcore.discover.export.expression import Identifiers, input_title
from gpcore.engine.forest import Node, reduce_tree
from gpcore.engine.operators import FIRST_VARIABLE, OPERATORS
from gpcore.model.columns import GAPS
from gpcore.model.variable import Variable

_MODULE = '''"""{heading}"""

import re
import unicodedata

import numpy as np

COLUMNS = {columns}
GAPS = {gaps}
{opening}
    if not (hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)):
        X = X if isinstance(X, np.ndarray) else np.array(X, object)
        if X.ndim != 2 or X.shape[1] {mismatch} len(COLUMNS):
            raise ValueError(f"X must have {{len(COLUMNS)}} columns, but its shape is {{X.shape}}.")
{inputs}    with np.errstate(all="ignore"):
{steps}        return {result}


def _column(X, name):
    return np.asarray(X[name]) if hasattr(X, "columns") else X[:, COLUMNS.index(name)]


def _label(cell):
    if not isinstance(cell, str) and str(cell).lower() in GAPS:
        return ""
    is_float = isinstance(cell, (float, np.floating))
    return str(float(cell)).removesuffix(".0") if is_float else str(cell).strip()
'''
_REGRESSOR = '''

def predict(X):
    """A prediction per row. X is a DataFrame, or an array whose columns are COLUMNS in order."""'''
_CLASSIFIER = '''CLASSES = {classes}


def predict(X):
    """The most probable class of each row. X is a DataFrame, or an array of COLUMNS in order."""
    scores = _scores(X)
    if np.isnan(scores).any():
        raise ValueError("A row has no class: it has a gap, or a score overflows there.")
    return np.array(CLASSES{dtype})[scores.argmax(axis=1)]


def predict_proba(X):
    """A row of probabilities for each row of X, in the order of CLASSES."""
    scores = _scores(X)
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _scores(X):'''

# Each is written only if the module calls it.
_READERS = {
    "_number": '''

def _number(cells, fill, gap_code=np.nan, symbols=None):
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "D")
    elif cells.dtype.kind not in "fiub":
        words = dict.fromkeys(GAPS, np.nan) | {"true": 1.0, "false": 0.0}
        texts = [_plain(cell, symbols) for cell in cells]
        cells = np.array([_clock(t) if ":" in t else float(words.get(t, t)) for t in texts])
    return np.where(np.isnan(cells) | (cells == gap_code), fill, cells.astype(float))


def _plain(cell, symbols):
    """Text such as $1,234.50 with the training file's symbols replaced."""
    text = _label(cell).lower()
    if symbols and isinstance(cell, str) and text not in GAPS:
        if re.search(("[.]" if symbols[","] else ",") + "(?![0-9]{3}|[0-9]{2},)", text):
            raise ValueError(f"{cell!r} has another decimal mark than the training file had.")
        for old, new in symbols.items():
            text = text.replace(old, new)
    return text


def _clock(text):
    """A time of day or a duration, in days."""
    text = text.removesuffix("utc").removesuffix("gmt").removesuffix("z").strip()
    days, _, text = text.replace("days", "day").replace("day,", "day").rpartition("day")
    half = text.replace(".", "")[-2:]
    hours, minutes, *seconds = map(float, text.strip("+-apm. ").replace(",", ".").split(":"))
    if half in ("am", "pm"):
        hours = hours % 12 + 12 * (half == "pm")
    total = float(days or 0) + (hours * 3600 + minutes * 60 + sum(seconds)) / 86400
    return -total if text.startswith("-") else total
''',
    "_date": '''

def _date(cells, part, fill, order=None):
    """That part of each date, in UTC. Monday and January are 1."""
    times = np.array([_time(_label(cell), order) for cell in cells], "datetime64[us]")
    day = np.timedelta64(1, "D")
    values = (times - np.datetime64(0, "us")) / day
    if part != "days":
        seconds = np.round(values * 86400)
        times = seconds.astype("datetime64[s]")
        start = times.astype("datetime64[Y]")
        end = (start + np.timedelta64(1, "Y")).astype("datetime64[D]")
        values = {
            "weekday": (np.floor(seconds / 86400) + 3) % 7 + 1,
            "month": (times.astype("datetime64[M]") - start) / np.timedelta64(1, "M") + 1,
            "hour": np.floor(seconds / 3600) % 24,
            "year_part": (times - start) / (end - start),
        }[part]
    return np.where(np.isnan(values), fill, values)


def _time(text, order):
    if text.lower() in GAPS:
        return np.datetime64("NaT", "us")
    if order and (local := re.match("([0-9]{1,2})[/.-]([0-9]{1,2})[/.-]([0-9]{4})", text)):
        day, month = local.group(1, 2) if order == "day-first" else local.group(2, 1)
        text = f"{local[3]}-{month:0>2}-{day:0>2}{text[local.end() :]}"
    text = text.removesuffix("UTC").removesuffix("GMT").removesuffix("Z")
    zone = text[11:].lstrip("0123456789:. ")  # such as +01:00
    digits = zone[1:].replace(":", "").ljust(4, "0")
    minutes = int(zone[:1] + "1") * (int(digits[:2]) * 60 + int(digits[2:]))
    return np.datetime64(text.removesuffix(zone).strip(), "us") - np.timedelta64(minutes, "m")
''',
    "_lookup": """

def _lookup(cells, constants, default, any_case=False):
    def key(label):
        label = unicodedata.normalize("NFC", label).replace("\\xa0", " ")
        return label.lower() if any_case else label

    by_key = {key(level): value for level, value in constants.items()}
    return np.array([by_key.get(key(_label(cell)), default) for cell in cells], float)
""",
}


def to_python(model: Exportable) -> str:
    """The source of a module with `predict(X)`, and `predict_proba(X)` for a classifier."""
    contents = Contents.of(model)
    if not (classes := contents.classes):
        return _module(contents, _REGRESSOR, "{}")
    # NumPy would turn labels of mixed types, or very large whole numbers, into something else.
    are_plain = len(set(map(type, classes))) == 1 and all(
        not isinstance(label, str) and abs(label) < 2**63 for label in classes
    )
    dtype = "" if are_plain else ", object"
    opening = _CLASSIFIER.format(classes=ascii(list(classes)), dtype=dtype)
    return _module(contents, opening, "np.clip(np.column_stack([{}]), -1e300, 1e300)")


def _module(contents: Contents, opening: str, result: str) -> str:
    """One assignment per operator, since Python limits how deep an expression may be."""
    schema = contents.schema
    # A title's ending, such as _value, keeps it apart from Python's words and the module's own.
    new_name = Identifiers(()).new
    names = {variable: new_name(input_title(variable)) for variable in contents.variables}
    steps: list[str] = []
    height = 0  # a temporary is named for its place on the stack, so few arrays are alive at once

    def leaf(node: Node) -> str:
        nonlocal height
        height += 1
        if isinstance(node, float):
            return _literal(node)
        return names[schema.variables[node - FIRST_VARIABLE]]

    def branch(code: int, operands: list[str]) -> str:
        nonlocal height
        height -= len(operands) - 1
        value = re.sub(r"\b[abc]\b", lambda m: operands["abc".index(m[0])], OPERATORS[code].numpy)
        steps.append(f"        t{height} = {value}\n")
        return f"t{height}"

    values = [reduce_tree(nodes, leaf, branch) for nodes in contents.trees]
    inputs = [f"    {name} = {_input(variable, contents)}\n" for variable, name in names.items()]
    # A gap with no fill must give NaN, even where an operator such as clip would hide it.
    inputs.append("    zeros = np.zeros(len(X))\n")
    inputs += [f"    zeros[np.isnan({names[one]})] = np.nan\n" for one in contents.unfilled]
    module = _MODULE.format(
        heading=HEADING,
        columns=ascii(list(schema.columns)),
        gaps=ascii(GAPS),
        opening=opening,
        mismatch="<" if schema.order == "leading" else "!=",
        inputs="".join(inputs),
        steps="".join(steps),
        result=result.format(", ".join(f"zeros + {value}" for value in values)),
    )
    called = {f"_{v.kind}" for v in names}
    called |= {"_lookup" for v in names if v.lookup or v.kind == "text"}
    return module + "".join(source for name, source in _READERS.items() if name in called)


def _input(variable: Variable, contents: Contents) -> str:
    column = variable.column
    cells, reading = f"_column(X, {column!a})", contents.schema.reading(column)
    fill = _literal(math.nan if variable.lookup or variable.fill is None else variable.fill)
    if variable.kind == "number":
        symbols = contents.number_replacements(column) or None
        return f"_number({cells}, {fill}{_options(gap_code=reading.gap_code, symbols=symbols)})"
    if variable.kind == "date":
        order = dict(contents.schema.spellings).get(column)
        cells = f"_date({cells}, {variable.part!r}, {fill}{_options(order=order)})"
        if not variable.lookup:
            return cells
    levels, values, default = as_lookup(variable)
    constants = dict(zip(levels, values, strict=True))
    for typed, value in contents.typed_constants(variable).items():
        if not typed.isalpha():  # pandas loads the level 07 as 7, but leaves Yes as it is
            constants.setdefault(typed, value)
    entries = "".join(f"        {key!a}: {_literal(value)},\n" for key, value in constants.items())
    any_case = _options(any_case=reading.any_case or None)
    return f"_lookup({cells}, {{\n{entries}    }}, default={_literal(default)}{any_case})"


def _options(**given: object) -> str:
    return "".join(f", {name}={value!a}" for name, value in given.items() if value is not None)


def _literal(value: float) -> str:
    text = repr(float(value)) if math.isfinite(value) else f"float('{value}')"
    return f"({text})" if text.startswith("-") else text
