"""The JSON model file, which docs/exports.md describes. Loading it runs no code."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from gpcore.engine.forest import Forest, Node
from gpcore.engine.operators import CLIP, FIRST_VARIABLE
from gpcore.errors import InputError
from gpcore.files import write_atomically
from gpcore.model.own_operators import OwnOperators, read_definitions
from gpcore.model.parser import read_nodes
from gpcore.model.schema import ColumnReading, Order, Schema
from gpcore.model.text import to_text
from gpcore.model.variable import CALENDAR_LEVELS, DatePart, Kind, Label, Lookup, Variable

FORMAT, VERSION = "gpcore-model", 2
MAX_BYTES = 64 * 2**20
_LARGEST = 10**308  # a formula's text cannot hold a larger whole number
_LATER_OPERATORS = range(CLIP + 1, FIRST_VARIABLE)  # a reader of version 1 knows none of these
Model = Any  # model.py imports this module, so its class is passed in where one must be made
Content = Model | dict[Label, Model]  # a model of numbers, or a score for each class


class _StrictEntry(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class _LookupEntry(_StrictEntry):
    levels: dict[str, float]
    default: float


class _InputEntry(_StrictEntry):
    column: str
    kind: Kind
    level: str = ""
    fill: float | None = None
    gaps: bool = False
    part: DatePart = "days"
    lookup: _LookupEntry | None = None


class _ReadingEntry(_StrictEntry):
    any_case: bool = False
    gap_code: float | None = None
    symbols: str = ""
    unlisted_levels: NonNegativeInt | None = None


class _TermEntry(_StrictEntry):
    weight: float
    formula: str | None = None
    member: "_SumEntry | None" = None


class _SumEntry(_StrictEntry):
    terms: list[_TermEntry]
    intercept: float
    bounds: tuple[float, float] | None


class _ClassEntry(_StrictEntry):
    label: str | bool | Annotated[int, Field(gt=-_LARGEST, lt=_LARGEST)] | float
    score: _SumEntry


class _File(_StrictEntry):
    format: Literal["gpcore-model"]
    version: Literal[1, 2]
    columns: list[str]
    order: Order
    inputs: list[_InputEntry]
    spellings: dict[str, str] = {}
    readings: dict[str, _ReadingEntry] = {}
    header: list[str] = []
    operators: list[str] = []
    model: _SumEntry | None = None
    classes: list[_ClassEntry] | None = None


def is_model_file(start: bytes) -> bool:
    """Whether a file that starts like this was written as a model, even if it is damaged."""
    return bool(re.search(rf'"format"\s*:\s*"{FORMAT}"'.encode(), start))


def read(path: str | os.PathLike[str], model_class: type) -> Content:
    try:
        with Path(path).open("rb") as file:
            return _decode(file.read(MAX_BYTES + 1), model_class)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"{path} cannot be loaded. {error}") from None


def write(path: str | os.PathLike[str], model: Content) -> None:
    """Of the schema's variables, only those that the model reads are written."""
    sums = list(model.values()) if isinstance(model, dict) else [model]
    schema, trees = sums[0].schema, [tree for each in sums for tree in each.forest.trees()]
    names, own = schema.names, OwnOperators(trees)
    codes = {node for tree in trees for node in tree if isinstance(node, int)}
    schema = schema.restricted_to(code - FIRST_VARIABLE for code in codes if code >= FIRST_VARIABLE)
    reads_any = max(codes, default=0) >= FIRST_VARIABLE
    document: dict[str, Any] = {
        "format": FORMAT,
        "version": 2 if isinstance(model, dict) or _needs_version_2(schema, codes) else 1,
        "columns": schema.columns,
        "order": schema.order,
        "inputs": list(map(_written_input, schema.variables)) if reads_any else [],
    }
    optional = {
        "spellings": dict(schema.spellings),
        "readings": {name: _changed(each, ColumnReading()) for name, each in schema.readings},
        "header": schema.header,
        "operators": own.definitions,
    }
    document |= {field: value for field, value in optional.items() if value}
    if isinstance(model, dict):
        document["classes"] = [
            {"label": label, "score": _written(score, names, own)} for label, score in model.items()
        ]
    else:
        document["model"] = _written(model, names, own)
    content = (json.dumps(document, indent=1) + "\n").encode()
    try:
        _decode(content, type(sums[0]))  # never replace a file by one that will not load
    except InputError as error:
        raise InputError(f"The model cannot be saved as {path}. {error}") from None
    write_atomically(path, content)


def _needs_version_2(schema: Schema, codes: set[int]) -> bool:
    if schema.spellings or schema.readings or schema.header:
        return True
    if any(variable.lookup or variable.part != "days" for variable in schema.variables):
        return True
    return not codes.isdisjoint(_LATER_OPERATORS)


def _changed(record: Variable | ColumnReading, default: Variable | ColumnReading) -> dict[str, Any]:
    """The fields in which a record differs from the default one."""
    usual = default._asdict()
    return {name: value for name, value in record._asdict().items() if value != usual[name]}


def _written_input(variable: Variable) -> dict[str, Any]:
    entry = {"column": variable.column, "kind": variable.kind}
    changed = _changed(variable, Variable(variable.column))
    if variable.gaps:
        changed["gaps"] = True  # it may be NumPy's boolean, which JSON does not know
    if variable.lookup:
        levels, values, default = variable.lookup
        listed = dict(zip(levels, map(float, values), strict=True))
        changed["lookup"] = {"levels": listed, "default": float(default)}
    return entry | changed


def _written(model: Model, names: list[str], own: OwnOperators) -> dict[str, Any]:
    bodies: list[dict[str, Any]]
    if model.members:
        bodies = [{"member": _written(member, names, own)} for member in model.members]
    else:
        bodies = [{"formula": to_text(own.renamed(tree), names)} for tree in model.forest.trees()]
    return {
        "terms": [{"weight": float(w), **b} for w, b in zip(model.weights, bodies, strict=True)],
        "intercept": float(model.intercept),
        "bounds": model.bounds and [float(bound) for bound in model.bounds],
    }


def _decode(content: bytes, model_class: type) -> Content:
    file = _validated(content)
    schema = _schema(file)
    printed = {variable.as_printed: j for j, variable in enumerate(schema.variables)}
    own = {each.name: each for each in read_definitions(file.operators)}

    def model_of(body: _SumEntry) -> Model:
        members = tuple(model_of(term.member) for term in body.terms if term.member)
        formulas = [term.formula for term in body.terms if term.formula is not None]
        if (members and formulas) or len(members) + len(formulas) != len(body.terms):
            raise InputError("Its terms must each have a formula, or else each have a member.")
        if body.bounds and body.bounds[0] > body.bounds[1]:
            raise InputError("Its lower bound is above its upper bound.")
        trees: list[list[Node]] = [member.tree.nodes() for member in members]
        trees += [read_nodes(formula, printed, own=own) for formula in formulas]
        if len(printed) > len(schema.variables):  # reading a formula adds any input that is new
            new = list(printed)[-1]
            raise InputError(f"A formula reads {new!s:.60}, which is not in its inputs.")
        forest, weights = Forest.from_postfix(trees), np.array([t.weight for t in body.terms])
        return model_class(forest, weights, schema, body.intercept, body.bounds, members)

    if file.model and file.classes is None:
        return model_of(file.model)
    if file.model or file.classes is None:
        raise InputError('It must have either "model" or "classes".')
    scores = {each.label: model_of(each.score) for each in file.classes}
    if len(scores) < max(2, len(file.classes)):
        raise InputError("It must list two classes or more, each once.")
    return scores


def _schema(file: _File) -> Schema:
    variables, columns = tuple(map(_variable, file.inputs)), set(file.columns)
    if len(columns) < len(file.columns) or len({v.as_printed for v in variables}) < len(variables):
        raise InputError("It lists a column or an input twice.")
    if any(v.column not in columns or (v.gaps and v.fill is None) for v in variables):
        raise InputError("One of its inputs has an unlisted column, or gaps but no fill.")
    if not columns.issuperset([*file.spellings, *file.readings]):
        raise InputError("One of its spellings or readings is for an unlisted column.")
    spellings, header = tuple(file.spellings.items()), tuple(file.header)
    readings = tuple((name, ColumnReading(**dict(each))) for name, each in file.readings.items())
    return Schema(tuple(file.columns), variables, file.order, spellings, readings, header)


def _variable(entry: _InputEntry) -> Variable:
    variable = Variable(**entry.model_dump(exclude={"lookup"}))
    if entry.kind != "date" and entry.part != "days":
        raise InputError(f"It takes the {entry.part} of {entry.column!r:.60}, which is no date.")
    if entry.lookup is None:
        return variable
    levels, calendar = entry.lookup.levels, set(map(str, CALENDAR_LEVELS.get(entry.part, ())))
    if entry.kind != "text" and not (calendar and calendar.issuperset(levels)):
        raise InputError(
            f"Its lookup of {entry.column!r:.60} must list text, weekdays, months or hours."
        )
    lookup = Lookup(tuple(levels), tuple(levels.values()), entry.lookup.default)
    return variable._replace(lookup=lookup)


def _validated(content: bytes) -> _File:
    if len(content) > MAX_BYTES:
        raise InputError(f"It is larger than the limit of {MAX_BYTES >> 20} MB.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is cut short, or is not JSON: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f'It is not a gpcore model: it lacks "format": "{FORMAT}".')
    if (version := document.get("version")) not in range(1, VERSION + 1):
        raise InputError(
            f"Its format version is {version!r:.20}, and this gpcore reads versions 1 to "
            f"{VERSION}. A newer gpcore may read it."
        )
    try:
        return _File.model_validate_json(json.dumps(document))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))[:200] or "the top level"
        raise InputError(f"At {place!r}: {first['msg']}.") from None
