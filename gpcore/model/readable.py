"""A model for a reader: a term a line, the digits that matter, and each lookup as a table."""

import html
import textwrap
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gpcore.engine.compiled import Floats
from gpcore.engine.evaluator import evaluate
from gpcore.engine.forest import Forest, Node
from gpcore.engine.operators import ADD, CLIP, FIRST_VARIABLE, NEG, SUB
from gpcore.errors import InputError
from gpcore.model.line_breaking import WIDTH, lines_of, negated, regrouped, sum_of
from gpcore.model.own_operators import OwnOperators
from gpcore.model.schema import Schema
from gpcore.model.text import Phrase, number, operand_places, outline
from gpcore.model.variable import CALENDAR_LEVELS, Label, Variable, quoted, written_label

# Written out, since the `calendar` module's names follow the machine's locale.
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

Model = Any  # model.py imports this module, so its class cannot be named here
_USUAL_DIGITS = 4
_TYPED_DIGITS = 7  # a constant with no more digits is exact by design, so it is shown whole
_TOLERANCE = 1e-3  # how far rounding may move the predictions, in their standard deviations
_SAMPLE = 500  # rows, on which effects and digits are judged
_WHOLE = 400  # nodes. Nobody reads more, so a larger model shows only its first terms
_FIRST_TERMS = 10
_TOP_OF_TERM = 21  # nodes
_LISTED_LEVELS = 50
_DATE_NOTES = {
    "days": "{} counts the days since 1970-01-01.",
    "weekday": "{} runs from 1 on Monday to 7 on Sunday.",
    "year_part": "{} is the share of the year that has passed, from 0 to 1.",
}


class Paragraph(NamedTuple):
    """The lines of one formula, under a heading if it needs one."""

    heading: str
    lines: list[str]


class LookupTable(NamedTuple):
    """A lookup. Its last row is the default."""

    source: str
    name: str
    rows: list[tuple[str, str]]


@dataclass(frozen=True, repr=False)
class Readable:
    """A model laid out for reading. It prints as plain text, and a notebook shows its tables."""

    blocks: list[Paragraph]
    tables: list[LookupTable]
    notes: list[str]
    rounded_to: int | None  # digits, if any constant has lost some

    @property
    def is_plain(self) -> bool:
        """Whether it is one short formula with nothing to explain, which is better typeset."""
        (heading, lines), *others = self.blocks
        is_short = len(lines) <= 3 and sum(map(len, lines)) <= WIDTH
        return is_short and not (heading or others or self.tables or self.notes)

    @property
    def remarks(self) -> list[str]:
        """The notes, and last a word on rounding."""
        rounding = f"Numbers are rounded to {self.rounded_to} digits here, but not in the model."
        return [*self.notes, rounding] if self.rounded_to else self.notes

    def __str__(self) -> str:
        paragraphs = [[heading, *lines] if heading else lines for heading, lines in self.blocks]
        paragraphs += map(_table_lines, self.tables)
        paragraphs.append([line for note in self.remarks for line in textwrap.wrap(note, 100)])
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        pieces = []
        for heading, lines in self.blocks:
            if heading:
                pieces.append(_element("p", heading))
            pieces.append(_element("pre", "\n".join(lines)))
        pieces += map(_table_html, self.tables)
        if self.remarks:
            pieces.append(_element("p", " ".join(self.remarks)))
        return without_mathjax("\n".join(pieces))


def without_mathjax(markup: str) -> str:
    """HTML in which a notebook will not take a `$` in a user's text for mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'


def describe(
    model: Model, X: Any = None, digits: int | None = None, reorder: bool = True
) -> Readable:
    """What `Model.readable` gives. Without `reorder`, X decides only the digits."""
    describer = _Describer([model], X, digits, reorder)
    return describer.result([Paragraph("", describer.lines(model, "The result"))])


def describe_classes(
    classes: Sequence[Label],
    scores: Sequence[Model],
    X: Any = None,
    digits: int | None = None,
    reorder: bool = True,
) -> Readable:
    """What `ClassifierModel.readable` gives."""
    describer, names = _Describer(scores, X, digits, reorder), list(map(written_label, classes))
    if len(classes) == 2:
        describer.notes.append(
            f"The probability of {names[1]} is 1 / (1 + exp(-score)). Where the score is above 0 "
            f"the prediction is {names[1]}, and elsewhere it is {names[0]}."
        )
        heading = f"The score of {names[1]}, as log odds against {names[0]}:"
        return describer.result([Paragraph(heading, describer.lines(scores[1], "The score"))])
    describer.notes.append(
        "The class with the highest score is predicted. "
        "A class's probability is exp(score), divided by the sum of that over all the classes."
    )
    titles = [f"The score of {name}" for name in names]
    pairs = zip(titles, scores, strict=True)
    return describer.result(
        [Paragraph(f"{title}:", describer.lines(s, title)) for title, s in pairs]
    )


def one_line(model: Any, width: int) -> str:
    """As much of a model or a classifier as fits, without its lookups' constants."""
    if classes := getattr(model, "classes", ()):
        if len(classes) == 2:
            return f"logistic({one_line(model.scores[1], width - len('logistic()'))})"
        pairs = zip(map(written_label, classes), model.scores, strict=True)
        scores = ", ".join(f"{name}: {one_line(score, width)}" for name, score in pairs)
        return _shortened(f"softmax({scores})", width)
    text = str(_Describer([model], None, _USUAL_DIGITS, reorder=False).phrase(model, ""))
    if not (limits := _unclipped(model)[1]):
        return _shortened(text, width)
    ending = ", ".join(number(limit, _USUAL_DIGITS) for limit in limits)
    return f"clip({_shortened(text, width - len(f'clip(, {ending})'))}, {ending})"


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 1, 0)].rsplit(" ", 1)[0] + " …"


def level_name(part: str, level: str) -> str:
    """A level of text, or of a date's part, as people say it."""
    if part == "hour":
        return f"{int(level):02}:00"
    if part in CALENDAR_LEVELS:
        return (WEEKDAYS if part == "weekday" else MONTHS)[int(level) - 1]
    return printable(level)


def printable(text: str) -> str:
    """The text itself, or in quotes with escapes if it holds something that cannot be seen."""
    return text if text and text.isprintable() else quoted(text, '"')


class _Describer:
    """Writes the formulas of one schema, and gathers the tables and notes that they need."""

    def __init__(self, models: Sequence[Model], X: Any, digits: int | None, reorder: bool):
        if digits is not None and not (isinstance(digits, int | np.integer) and 1 <= digits <= 17):
            raise InputError(f"digits cannot be {digits!r}: give a whole number from 1 to 17.")
        self.schema, self.reorder = models[0].schema, reorder
        self.used = np.unique(np.concatenate([model.used for model in models])).tolist()
        self.sample = None if X is None else _sample(self.schema, X, self.used)
        self.rounds_all, self.has_rounded = digits is not None, False
        self.digits = digits or self._digits_needed(models)
        self.names = [*_names(self.schema.variables, self.used), "…"]
        self.shown: dict[int, None] = {}  # the variables, in the order in which they were written
        self.own = OwnOperators(model.tree.nodes() for model in models)
        self.notes: list[str] = []

    def lines(self, model: Model, subject: str) -> list[str]:
        return lines_of(self.phrase(model, subject))

    def phrase(self, model: Model, subject: str) -> Phrase:
        """`subject` is what the notes call this formula."""
        nodes, limits = _unclipped(model)
        if limits:
            self.notes.append(f"{subject} is held {self._limits(*limits)}.")
        terms = _terms(nodes)
        if len(nodes) > _WHOLE and model.members:
            return self._ensemble(model)
        if self.reorder and self.sample is not None:
            terms = _by_effect(terms, self.sample)
        if len(nodes) <= _WHOLE:
            parts = list(map(self._term, terms))
        else:
            self.notes.append(f"{subject} has {model.size:,} nodes, and … marks what is left out.")
            gap = FIRST_VARIABLE + len(self.schema.variables)
            limit = _TOP_OF_TERM * max(1, _FIRST_TERMS // (2 * len(terms)))
            parts = [self._term(outline(term, limit, gap)) for term in terms[:_FIRST_TERMS]]
            if (more := len(terms) - _FIRST_TERMS) > 0:
                parts.append(_ellipsis(more, "term"))
        return sum_of(parts)

    def result(self, blocks: list[Paragraph]) -> Readable:
        variables = {self.names[j]: self.schema.variables[j] for j in self.shown}
        tables = [self._table(name, v) for name, v in variables.items() if v.lookup]
        notes = [note for v in variables.values() if not v.lookup for note in self._notes_on(v)]
        definitions = [f"Here {definition}." for definition in self.own.definitions]
        notes = definitions + self.notes + list(dict.fromkeys(notes))
        return Readable(blocks, tables, notes, self.digits if self.has_rounded else None)

    def _term(self, nodes: list[Node]) -> Phrase:
        read = (node - FIRST_VARIABLE for node in nodes if not isinstance(node, float))
        self.shown |= dict.fromkeys(j for j in read if 0 <= j < len(self.schema.variables))
        return regrouped(self.own.renamed(nodes), self.names, self._number)

    def _ensemble(self, model: Model) -> Phrase:
        self.notes.append(
            f"It is an ensemble of {len(model.members):,} formulas, with {model.size:,} nodes in "
            "all. `model.members[i].readable()` shows one."
        )
        heaviest = np.argsort(-abs(model.weights), kind="stable")[:_FIRST_TERMS].tolist()
        parts = []
        for i in heaviest:
            weight, size = float(model.weights[i]), model.members[i].size
            term = Phrase(f"{self._number(abs(weight))} * members[{i}] ({size:,} nodes)")
            parts.append(negated(term) if weight < 0 else term)
        if more := len(model.members) - len(parts):
            parts.append(_ellipsis(more, "member"))
        if model.intercept:
            parts.append(self._term([float(model.intercept)]))
        return sum_of(parts)

    def _limits(self, low: float, high: float) -> str:
        if high == np.inf:
            return f"at or above {self._number(low)}"
        if low == -np.inf:
            return f"at or below {self._number(high)}"
        return f"between {self._number(low)} and {self._number(high)}"

    def _table(self, name: str, variable: Variable) -> LookupTable:
        assert variable.lookup
        levels, values, default = variable.lookup
        entries, others = list(zip(levels, values, strict=True)), "(other or missing)"
        if variable.kind == "date":
            entries.sort(key=lambda entry: int(entry[0]))
            others = "(missing)" if len(levels) == len(CALENDAR_LEVELS[variable.part]) else others
        part = variable.part if variable.kind == "date" else ""
        rows = [(level_name(part, k), self._number(v)) for k, v in entries[:_LISTED_LEVELS]]
        if (more := len(entries) - _LISTED_LEVELS) > 0:
            rows.append((f"({more:,} more)", "…"))
        return LookupTable(variable.source, name, [*rows, (others, self._number(default))])

    def _notes_on(self, variable: Variable) -> list[str]:
        notes = []
        if variable.kind == "text":
            notes.append("is(column, level) is 1 where the column has that level, and 0 elsewhere.")
        if variable.kind == "date" and variable.part in _DATE_NOTES:
            notes.append(_DATE_NOTES[variable.part].format(variable.source))
        if variable.gaps and variable.fill is not None:
            notes.append(f"A missing {variable.source} counts as {self._number(variable.fill)}.")
        return notes

    def _number(self, value: float) -> str:
        rounded = self._rounded(float(value), self.digits)
        self.has_rounded |= rounded != value
        return number(rounded)

    def _rounded(self, value: float, digits: int) -> float:
        is_typed = float(number(value, _TYPED_DIGITS)) == value
        return value if is_typed and not self.rounds_all else float(number(value, digits))

    def _digits_needed(self, models: Sequence[Model]) -> int:
        """The fewest that leave the predictions much as they are. Terms that cancel need more."""
        if self.sample is None or any(len(model.tree.codes) > _WHOLE for model in models):
            return _USUAL_DIGITS
        exact = np.array([evaluate(model.tree, self.sample)[0] for model in models])
        with np.errstate(all="ignore"):
            unit = abs(exact).max() or 1.0
            allowed = _TOLERANCE * ((exact / unit).std(axis=1).max() or 1.0)
            for digits in range(3, 17):
                changes = ([self._rounded_outputs(m, digits) for m in models] - exact) / unit
                if not np.sqrt(np.mean(changes**2)) > allowed:
                    return digits
        return 17

    def _rounded_outputs(self, model: Model, digits: int) -> Floats:
        """Its predictions for the sample, with its constants and its lookups' rounded."""
        assert self.sample is not None
        rounding = np.vectorize(lambda value: self._rounded(value, digits), otypes=[float])
        columns = self.sample.copy()
        for j in self.used:
            if self.schema.variables[j].lookup:
                columns[j] = rounding(columns[j])
        tree = model.tree._replace(constants=rounding(model.tree.constants))
        return evaluate(tree, columns)[0]


def _ellipsis(count: int, noun: str) -> Phrase:
    return Phrase(f"… ({count:,} more {noun if count == 1 else noun + 's'})")


def _sample(schema: Schema, X: Any, used: Sequence[int]) -> Floats | None:
    with warnings.catch_warnings(action="ignore"):  # nothing is predicted, so gaps do no harm
        columns = schema.encode(X, used)
    if not (n_rows := columns.shape[1]):
        return None
    # Not evenly spaced rows, which could all fall on one weekday.
    return np.ascontiguousarray(columns[:, np.random.default_rng(0).permutation(n_rows)[:_SAMPLE]])


def _names(variables: Sequence[Variable], used: Sequence[int]) -> list[str]:
    """Lookups are numbered only where one column has several."""
    names = [str(v) if v.kind == "text" else v.source for v in variables]
    lookups = {j: variables[j].source for j in used if variables[j].lookup}
    totals, seen = Counter(lookups.values()), Counter[str]()
    for j, source in lookups.items():
        seen[source] += 1
        names[j] = f"lookup{seen[source] if totals[source] > 1 else ''}({source})"
    return names


def _unclipped(model: Model) -> tuple[list[Node], list[Node]]:
    """A model's tree without an outermost clip between two constants, and those constants."""
    nodes = model.tree.nodes()
    if len(nodes) > 3 and nodes[-1] == CLIP and all(type(n) is float for n in nodes[-3:-1]):
        return nodes[:-3], nodes[-3:-1]
    return nodes, []


def _terms(nodes: list[Node]) -> list[list[Node]]:
    """What the outermost sum adds up, from left to right."""
    operands, terms = operand_places(nodes), []
    waiting = [(0, len(nodes) - 1, False)]
    while waiting:
        start, root, negative = waiting.pop()
        if not isinstance(nodes[root], float) and nodes[root] in (ADD, SUB):
            left, right = operands[root]
            waiting += [
                (left + 1, right, negative != (nodes[root] == SUB)),
                (start, left, negative),
            ]
        else:
            term = nodes[start : root + 1]
            terms.append([*term, NEG] if negative else term)
    return terms


def _by_effect(terms: list[list[Node]], sample: Floats) -> list[list[Node]]:
    """The term whose value varies most from row to row comes first, and a constant last."""
    values = np.nan_to_num(evaluate(Forest.from_postfix(terms), sample))
    units = np.maximum(abs(values).max(axis=1), np.finfo(float).tiny)
    effects = (values / units[:, None]).std(axis=1) * units
    return [terms[i] for i in np.argsort(-effects, kind="stable")]


def _table_lines(table: LookupTable) -> list[str]:
    """The constants stand with their decimal points in line."""
    wholes = [len(value.partition(".")[0]) for _, value in table.rows]
    rows = [(table.source, table.name)]
    rows += [(k, " " * (max(wholes) - n) + v) for (k, v), n in zip(table.rows, wholes, strict=True)]
    width = max(len(level) for level, _ in rows)
    return [f"  {level:<{width}}  {value}" for level, value in rows]


def _table_html(table: LookupTable) -> str:
    head = _element("th", table.source) + _element("th", table.name)
    rows = "".join(f"<tr>{_element('td', k)}{_element('td', v)}</tr>" for k, v in table.rows)
    style = "display: inline-table; vertical-align: top; margin: 1em 2em 0 0"
    return f'<table style="{style}"><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>'


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{html.escape(text, quote=False)}</{tag}>"
