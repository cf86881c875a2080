"""Keeping the levels that no formula reads, such as patients' names, out of a pickle.

A search has a variable for each level of a text column, and its trees refer to them by number. So
the variables stay, but each unread level's name gives way to a numbered placeholder. A warm start
finds the names again in the table that it is given.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from gpcore.model.columns import as_frame
from gpcore.model.schema import column_names, label_counts, level_counts
from gpcore.model.variable import Variable, is_placeholder, placeholder
from gpcore.pickling import from_plain, records_in, to_plain

NewNames = Mapping[tuple[str, str], str]  # by column and level


def without_unread_levels(attributes: dict[str, Any], models: Iterable[Any]) -> dict[str, Any]:
    """The attributes as plain data, which names only the levels that these models read."""
    variables = records_in(attributes, Variable)
    read = _levels_by_column(model.schema.variables[j] for model in models for j in model.used)
    names = {
        (column, level): placeholder(number)
        for column, levels in _levels_by_column(variables).items()
        for number, level in enumerate(sorted(levels - read[column]))
    }
    return to_plain(attributes, [(each, _renamed(each, names)) for each in variables])


def with_levels_of(X: Any, attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes, with the table's commonest other levels in place of any placeholders.

    Given the training table, that restores every name.
    """
    variables, names = records_in(attributes, Variable), dict[tuple[str, str], str]()
    for column, levels in _levels_by_column(variables).items():
        if placeholders := sorted(filter(is_placeholder, levels)):
            table = as_frame(X)
            if column in (present := column_names(table.columns)):
                counts = level_counts(label_counts(table.iloc[:, present.index(column)]))
                others = [level for level in counts if level not in levels][: len(placeholders)]
                for withheld, level in zip(placeholders, sorted(others), strict=False):
                    names[column, withheld] = level
    if not names:
        return attributes
    return from_plain(to_plain(attributes, [(each, _renamed(each, names)) for each in variables]))


def _levels_by_column(variables: Iterable[Variable]) -> dict[str, set[str]]:
    levels = defaultdict[str, set[str]](set)
    for variable in variables:
        levels[variable.column].update(variable.levels)
    return levels


def _renamed(variable: Variable, names: NewNames) -> Variable:
    levels = tuple(names.get((variable.column, level), level) for level in variable.levels)
    if not levels:
        return variable
    if variable.lookup:
        return variable._replace(lookup=variable.lookup._replace(levels=levels))
    return variable._replace(level=levels[0])
