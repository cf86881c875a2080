"""How the columns of a table become the numbers that a formula reads."""

from __future__ import annotations

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

import gpcore.lazy_pandas as pd
from gpcore.engine.compiled import Floats, Ints
from gpcore.errors import DataWarning, InputError
from gpcore.model.columns import (
    NA,
    Origin,
    as_frame,
    as_number,
    case_matters,
    clock_days,
    date_part,
    days,
    distinct_labels,
    has_names,
    is_dict,
    kind_of,
    label_key,
    numbers,
    refuse,
    respelling_notes,
    usual_spellings,
)
from gpcore.model.variable import Kind, Variable, is_placeholder
from gpcore.pickling import stored

MAX_LEVELS = 32  # indicators for one text column
_MEDIAN_ROWS = 10_000
FEW_ROWS = 10_000  # up to here, going through the cells is quicker than importing pandas

# Where an array holds the columns: exactly as listed, before any others, or in no known order.
Order = Literal["exact", "leading", "unknown"]


@stored("reading")
class ColumnReading(NamedTuple):
    """What training showed about how to read a column."""

    any_case: bool = False  # a label matches a level whatever its letter case
    gap_code: float | None = None  # a number, such as -999, that stands for a gap
    symbols: str = ""  # those that its numbers had in the file, such as "$,"
    unlisted_levels: int | None = None  # how many of its levels a saved model leaves out


@stored("schema")
@dataclass(frozen=True)
class Schema:
    """The columns of the training table, and the variables made from them."""

    columns: tuple[str, ...]
    variables: tuple[Variable, ...] = ()  # by default, each column as it is
    order: Order = "exact"
    spellings: tuple[tuple[str, str], ...] = ()  # by column, how its file wrote numbers or dates
    readings: tuple[tuple[str, ColumnReading], ...] = ()  # by column, where it is not the default
    header: tuple[str, ...] = ()  # where the columns stood in their file, with "" for any other

    def __post_init__(self) -> None:
        if not self.variables:
            object.__setattr__(self, "variables", tuple(map(Variable, self.columns)))

    @classmethod
    def learn(cls, X: Any, max_levels: int = MAX_LEVELS) -> Schema:
        """The schema of a DataFrame or a 2-D array. A `DataWarning` reports each rule applied."""
        table = as_frame(X)
        columns = column_names(table.columns)
        _refuse_repeats(columns, columns)
        origin = Origin.of(table)
        variables: list[Variable] = []
        any_case = set()
        values = _plain_numbers(table)
        if values is not None and len(table):
            medians = zip(columns, _medians(values).tolist(), strict=True)
            variables = [Variable(name, fill=median) for name, median in medians]
        else:
            notes: list[str] = []
            for j, name in enumerate(columns):
                column = table.iloc[:, j].rename(name)
                if (kind := kind_of(column)) != "text":
                    variables += _learn_quantity(column, kind, notes)
                    continue
                counts = label_counts(column)
                variables += _learn_levels(name, counts, len(column), max_levels, notes)
                if not case_matters(counts):
                    any_case.add(name)
            _report(notes)
            if not variables:
                raise InputError("No column can be an input: each is empty or only names the rows.")
        readings, unusual = [], {*any_case, *origin.gap_codes, *origin.symbols}
        for name in filter(unusual.__contains__, columns):
            symbols = origin.symbols.get(name, "")
            reading = ColumnReading(name in any_case, origin.gap_codes.get(name), symbols)
            readings.append((name, reading))
        spellings = [(name, origin.spellings[name]) for name in columns if name in origin.spellings]
        header = _header(origin.header, columns)
        return cls(columns, tuple(variables), "exact", tuple(spellings), tuple(readings), header)

    @property
    def names(self) -> list[str]:
        """Variable j as a formula prints it."""
        return list(map(str, self.variables))

    @property
    def sources(self) -> list[str]:
        """The column that variable j is made from."""
        return [variable.column for variable in self.variables]

    def levels(self, column: str) -> set[str]:
        """The labels of a text column that have an indicator, or a constant in a lookup."""
        return {level for v in self.variables if v.column == column for level in v.levels}

    def reading(self, column: str) -> ColumnReading:
        return dict(self.readings).get(column, ColumnReading())

    def within(self, table: pd.DataFrame, grouping: Sequence[str]) -> Schema:
        """This schema of some of a table's columns, as a schema of the whole table.

        It gains an indicator for every level of the `grouping` columns. Levels that are whole
        numbers are in numerical order.
        """
        columns, readings = column_names(table.columns), dict(self.readings)
        variables = list(self.variables)
        for name in grouping:
            counts = label_counts(table[name])
            levels = sorted({*usual_spellings(counts).values()})
            levels.sort(key=lambda level: len(level) if level.isdigit() else 0)
            variables += [Variable(name, "text", level) for level in levels]
            readings[name] = self.reading(name)._replace(any_case=not case_matters(counts))
        return replace(
            self,
            columns=columns,
            variables=tuple(dict.fromkeys(variables)),
            readings=tuple(readings.items()),
            header=_header(Origin.of(table).header, columns),
        )

    def restricted_to(self, used: Iterable[int]) -> Schema:
        """The schema of only these variables, which holds no level or median of any other."""
        kept = tuple(dict.fromkeys(self.variables[j] for j in sorted(used)))
        if not kept:
            return Schema(self.columns, order=self.order, header=self.header)
        smaller, read = replace(self, variables=kept), {variable.column for variable in kept}
        readings = {name: reading for name, reading in self.readings if name in read}
        dropped = set(self.variables).difference(kept)
        for name in sorted(read & {v.column for v in dropped if v.kind == "text"}):
            if self._knows_its_levels(name):
                # Their number lets the model notice a new label without naming the old ones.
                count = len(self.levels(name) - smaller.levels(name))
                count += self.reading(name).unlisted_levels or 0
                readings[name] = self.reading(name)._replace(unlisted_levels=count)
        spellings = tuple((name, spelling) for name, spelling in self.spellings if name in read)
        return replace(smaller, spellings=spellings, readings=tuple(readings.items()))

    def encode(self, X: Any, used: Any = None) -> Floats:
        """A C-contiguous float row per variable. Only the variables in `used` need be present."""
        return np.require(self.read(X, used), float, ["C", "W"])

    def read(self, X: Any, used: Any = None) -> Floats:
        """What `encode` gives, in any layout. It may be a view of X."""
        wanted = range(len(self.variables)) if used is None else np.asarray(used, int).tolist()
        if is_dict(X) and (encoded := self._read_plain(X, wanted)) is not None:
            return encoded
        table = as_frame(X)
        places = self._places(table, has_names(X), [self.variables[j] for j in wanted])
        encoded, gap_codes = np.zeros((len(self.variables), len(table))), self._gap_codes
        if not gap_codes and all(self.variables[j].kind == "number" for j in wanted):
            is_whole_table = places == list(range(table.shape[1]))
            values = _plain_numbers(table if is_whole_table else table.iloc[:, places])
            if values is not None and len(wanted) == len(self.variables):
                return values  # a large table of numbers is not copied
            if values is not None:
                encoded[wanted] = values
                return encoded
        origin = Origin.of(table)
        notes: list[str] = []
        texts: dict[int, tuple[Ints, np.ndarray]] = {}  # each text column is gone through once
        for j, place in zip(wanted, places, strict=True):
            variable = self.variables[j]
            column = table.iloc[:, place].rename(variable.column)
            if variable.kind != "text":
                gap_code = gap_codes.get(variable.column)
                encoded[j] = _number_or_date(variable, column, gap_code, notes)
                continue
            if place not in texts:
                texts[place] = self._labels(column, origin)
                if used is not None:  # a prediction, and not the training itself
                    notes += self._unseen(variable.column, texts[place][1], wanted)
            codes, cells = texts[place]
            encoded[j] = _of_labels(variable, cells)[codes]
        _report(notes)
        return encoded

    @property
    def _gap_codes(self) -> dict[str, float]:
        return {name: each.gap_code for name, each in self.readings if each.gap_code is not None}

    def _read_plain(self, arrays: Mapping[str, Any], wanted: Sequence[int]) -> Floats | None:
        """Short arrays of finite numbers and known labels, read without pandas. Else None."""
        shapes = {a.shape if type(a) is np.ndarray else () for a in arrays.values()}
        shape: tuple[int, ...] = shapes.pop() if len(shapes) == 1 else ()
        if len(shape) != 1 or shape[0] > FEW_ROWS or self._gap_codes:
            return None
        encoded = np.zeros((len(self.variables), *shape))
        for j in wanted:
            variable = self.variables[j]
            if (cells := arrays.get(variable.column)) is None:
                return None
            if variable.kind == "number" and cells.dtype == float and np.isfinite(cells).all():
                encoded[j] = cells
            elif variable.kind == "text" and _are_labels(cells):
                cells = self._as_levels(variable.column, cells)
                if self._unseen(variable.column, cells, wanted):
                    return None
                encoded[j] = _of_labels(variable, cells)
            else:
                return None
        return encoded

    def _labels(self, column: pd.Series, origin: Origin) -> tuple[Ints, np.ndarray]:
        """Each cell's place among the distinct labels, and those as the model spells them."""
        codes, cells = distinct_labels(column)
        name = str(column.name)
        # The reader took NA for a gap, but to this model it is a level, such as Namibia.
        if name in origin.written_na and NA in self.levels(name):
            cells = cells.mask(cells == "", NA)
        if column.dtype.kind in "fiu":  # as when pandas has read the postcode 0120 as 120
            shortest_last = sorted(self.levels(name), key=lambda text: (len(text), text))[::-1]
            level_of = {as_number(level): level for level in shortest_last}
            cells = cells.map(lambda cell: level_of.get(as_number(cell), cell)).astype(object)
        return codes, self._as_levels(name, cells.to_numpy())

    def _as_levels(self, column: str, labels: np.ndarray) -> np.ndarray:
        """The labels, with each that is another spelling of a level replaced by that level."""
        levels, any_case = self.levels(column), self.reading(column).any_case
        by_key = {label_key(level, any_case): level for level in sorted(levels)}
        others = set(labels.tolist()) - levels
        respelt = {label: by_key.get(label_key(label, any_case), label) for label in others}
        return np.array([respelt.get(label, label) for label in labels.tolist()], object)

    def _places(self, table: pd.DataFrame, named: bool, wanted: list[Variable]) -> list[int]:
        """Where each wanted variable's column is in `table`."""
        needed = [variable.column for variable in wanted]
        present = column_names(table.columns) if named else self._array_columns(table.shape[1])
        unnamed = named and self.order == "exact" and self.columns[:1] == ("x0",)
        if unnamed and len(present) == len(self.columns) and not {*present} & {*self.columns}:
            _report(["The model was fitted without column names, so they are taken in order."])
            present = self.columns
        _refuse_repeats(present, needed)
        place = {name: j for j, name in enumerate(present)}
        if missing := [name for name in dict.fromkeys(needed) if name not in place]:
            raise InputError(
                f"The model reads {listed(missing)}, which the table lacks. "
                f"Its columns are {listed(present)}."
            )
        return [place[name] for name in needed]

    def _array_columns(self, width: int) -> tuple[str, ...]:
        count = len(self.columns)
        if self.order == "unknown":
            raise InputError(
                f"An array does not say which column is which of {listed(self.columns)}. "
                "Pass a DataFrame, or give parse() the order as columns=[...]."
            )
        if width < count or (width > count and self.order == "exact"):
            raise InputError(f"X has {width} columns, but the model expects {count}.")
        return self.columns

    def _knows_its_levels(self, column: str) -> bool:
        """Whether it was fitted to the column. A typed formula names only the levels it needs."""
        mine = [variable for variable in self.variables if variable.column == column]
        has_indicators = len(mine) > 1 and not all(variable.lookup for variable in mine)
        return has_indicators or self.reading(column).unlisted_levels is not None

    def _unseen(self, column: str, cells: np.ndarray, wanted: Sequence[int]) -> list[str]:
        """A note on labels that are new to the model, and on what it does with them."""
        levels = self.levels(column)
        others = sorted(set(cells.tolist()) - levels - {""})
        if not self._knows_its_levels(column):
            lower_case = set(map(str.lower, levels))
            if alike := [label for label in others if label.lower() in lower_case]:
                return [
                    f"Column {column!r} holds {listed(alike)}, which the formula does not match: "
                    "it names that level in another letter case."
                ]
            return []
        unlisted = (self.reading(column).unlisted_levels or 0) + sum(map(is_placeholder, levels))
        if len(others) <= unlisted:
            return []
        read = [self.variables[j] for j in wanted if self.variables[j].column == column]
        defaults = dict.fromkeys(f"{v.lookup.default:g}" for v in read if v.lookup)
        if not defaults:
            return [f"Column {column!r} has no indicator for {listed(others)}: all are 0 there."]
        which = "some of which" if unlisted else "which"
        return [
            f"Column {column!r} holds {listed(others)}, {which} training saw never or too rarely. "
            f"The formula uses its lookup's default there: {' and '.join(defaults)}."
        ]


def column_names(labels: Iterable[Any]) -> tuple[str, ...]:
    """A table's column labels as text. The integer 3 stands for x3."""
    given = labels.tolist() if hasattr(labels, "tolist") else labels
    return tuple(f"x{name}" if isinstance(name, int | np.integer) else str(name) for name in given)


def listed(names: Sequence[str], limit: int = 8) -> str:
    """Some names for a message."""
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(repr(name[:60]) for name in names[:limit]) + more


def _refuse_repeats(present: Sequence[str], needed: Sequence[str]) -> None:
    counts = Counter(present)
    if repeated := [name for name in dict.fromkeys(needed) if counts[name] > 1]:
        raise InputError(f"More than one column is named {listed(repeated)}. Rename them.")


def _plain_numbers(table: pd.DataFrame) -> Floats | None:
    """The table transposed, if every cell is a finite number. Otherwise None."""
    if any(dtype.kind not in "fiub" for dtype in table.dtypes.tolist()):
        return None
    values = table.to_numpy(float).T
    return values if np.isfinite(values).all() else None


def _medians(values: Floats) -> Floats:
    """Each row's median, over evenly spaced cells if it is very long."""
    ordered = np.sort(values[:, :: -(-values.shape[1] // _MEDIAN_ROWS)])
    count = ordered.shape[1]
    return ordered[:, (count - 1) // 2] / 2 + ordered[:, count // 2] / 2


def _header(in_file: Sequence[str], columns: tuple[str, ...]) -> tuple[str, ...]:
    """The file's header with only these columns named. It is empty if it would add nothing."""
    named = set(columns)
    header = tuple(name if name in named else "" for name in in_file)
    return header if header != columns and named.issubset(header) else ()


def _learn_quantity(column: pd.Series, kind: Kind, notes: list[str]) -> list[Variable]:
    """The variable of a column of numbers or dates, unless it is empty."""
    name = str(column.name)
    values = days(column) if kind == "date" else numbers(column)
    known = values[~np.isnan(values)]
    if not len(known):
        notes.append(f"Column {name!r} is empty, and is left out.")
        return []
    if kind == "date":
        notes.append(
            f"Column {name!r} holds dates. A formula reads them as days since 1970-01-01, "
            "or by a part such as the weekday."
        )
    elif not np.isnan(clock_days(str(column.iloc[np.argmax(~np.isnan(values))]))):
        notes.append(f"Column {name!r} holds times, which count in days: 12:00 is 0.5.")
    elif pd.api.types.infer_dtype(column) == "string":
        notes.append(f"Column {name!r} holds numbers written as text, which count as numbers.")
    n_gaps = len(values) - len(known)
    variable = Variable(name, kind, fill=float(_medians(known[None])[0]), gaps=n_gaps > 0)
    if n_gaps:
        notes.append(_fill_note(variable, n_gaps))
    return [variable]


def label_counts(column: pd.Series) -> dict[str, int]:
    """How often each label occurs. Gaps are not counted."""
    codes, cells = distinct_labels(column)
    counts = zip(cells.tolist(), np.bincount(codes).tolist(), strict=True)
    return {label: count for label, count in counts if label}


def level_counts(labels: Mapping[str, int]) -> dict[str, int]:
    """From `label_counts`: how often each level occurs in any spelling, the commonest first."""
    usual, counts = usual_spellings(labels), Counter[str]()
    for label, count in labels.items():
        counts[usual[label]] += count
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _learn_levels(
    name: str, labels: dict[str, int], n_rows: int, max_levels: int, notes: list[str]
) -> list[Variable]:
    """An indicator for each level of a text column, or for the commonest that repeat."""
    counts = level_counts(labels)
    if max(counts.values(), default=1) == 1:
        notes.append(f"Column {name!r} is text in which no value repeats, and is left out.")
        return []
    levels = list(counts)
    if len(levels) > max_levels:
        levels = [level for level in levels[:max_levels] if counts[level] > 1]
    note = f"Column {name!r} is text, and a formula can tell apart {listed(sorted(levels))}."
    if n_others := n_rows - sum(counts[level] for level in levels):
        note += f" Its {n_others:,} missing or rarer cell(s) count as none of these."
    if alike := _lookalikes(levels):
        note += f" Although they look alike, {listed(alike)} are different labels."
    notes += [note, *respelling_notes(name, usual_spellings(labels))]
    return [Variable(name, "text", level) for level in sorted(levels)]


def _lookalikes(levels: list[str]) -> list[str]:
    """The labels that differ from another only in case, width or a closing period."""
    plain = [unicodedata.normalize("NFKC", level).casefold().rstrip(".") for level in levels]
    return [level for level, key in zip(levels, plain, strict=True) if plain.count(key) > 1]


def _are_labels(cells: np.ndarray) -> bool:
    return cells.dtype == object and all(type(c) is str and c == c.strip() for c in cells)


def _of_labels(variable: Variable, labels: np.ndarray) -> Floats:
    """The variable's value for each label."""
    if not (lookup := variable.lookup):
        return (labels == variable.level).astype(float)
    constants = dict(zip(lookup.levels, lookup.values, strict=True))
    return np.array([constants.get(label, lookup.default) for label in labels.tolist()], float)


def _number_or_date(
    variable: Variable, column: pd.Series, gap_code: float | None, notes: list[str]
) -> Floats:
    values = date_part(column, variable.part) if variable.kind == "date" else numbers(column)
    if lookup := variable.lookup:
        places = pd.Index(map(float, lookup.levels)).get_indexer(values)
        return np.array([*lookup.values, lookup.default])[places]
    missing = np.isnan(values) | (values == (np.nan if gap_code is None else gap_code))
    if variable.fill is None:
        refuse(column, missing, f"is missing. Write fill({variable}, value) in the formula")
        return values
    if missing.any() and not variable.gaps:
        notes.append(_fill_note(variable, int(missing.sum())))
    return np.where(missing, variable.fill, values)


def _fill_note(variable: Variable, count: int) -> str:
    return (
        f"Column {variable.column!r} has {count:,} missing cell(s), "
        f"filled with its training median, {variable.fill:g}."
    )


def joined_notes(notes: list[str], limit: int = 20) -> str:
    """The first notes, a line each, as the text of one warning."""
    if len(notes) > limit:
        notes = [*notes[:limit], f"There are {len(notes) - limit:,} more such notes."]
    return "\n".join(notes)


def _report(notes: list[str]) -> None:
    if notes:
        warnings.warn(joined_notes(notes), DataWarning, stacklevel=3)
