"""Estimators pickle as plain data with a format number, so their classes are free to move.

A record that an estimator holds, such as a `Model` or a population, is marked with `@stored`. It is
pickled as a dict of its fields under the given tag. A tag is part of the format, and never changes.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import gpcore
from gpcore.errors import InputError

FORMAT = 3  # formats 1 and 2 named each class by its module: see old_pickles.py
FORMAT_KEY, _TAG_KEY = "_gpcore_format", "_gpcore_tag"
Class = TypeVar("Class", bound=type)


class Record(NamedTuple):
    """How one class is taken apart into named values, and built from them again."""

    tag: str
    kind: type
    fields_of: Callable[[Any], dict[str, Any]]
    build: Callable[..., Any]


RECORDS: dict[str, Record] = {}
_RECORD_OF: dict[type, Record] = {}


def stored(
    tag: str,
    fields_of: Callable[[Any], dict[str, Any]] | None = None,
    build: Callable[..., Any] | None = None,
) -> Callable[[Class], Class]:
    """Mark a class that estimators hold. A named tuple or a dataclass needs only its tag.

    The class must be imported by the time that its estimator's module is.
    """

    def register(kind: Class) -> Class:
        RECORDS[tag] = _RECORD_OF[kind] = Record(tag, kind, fields_of or _fields, build or kind)
        return kind

    return register


def _fields(record: Any) -> dict[str, Any]:
    if dataclasses.is_dataclass(record):
        return {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    return record._asdict()


def to_plain(
    attributes: dict[str, Any], substitutes: Iterable[tuple[Any, Any]] = ()
) -> dict[str, Any]:
    """An estimator's attributes as plain data, with the format's number.

    Each of `substitutes` is a record that they hold, and another to write in its place.
    """
    done = {id(old): (old, _plain(new, {})) for old, new in substitutes}
    return _mapped(attributes, _plain, done) | {FORMAT_KEY: FORMAT}


def records_in(attributes: dict[str, Any], kind: type) -> list[Any]:
    """The records of this class that the attributes hold, at any depth."""
    visited: _Done = {}
    _mapped(attributes, _plain, visited)
    return [value for value, _ in visited.values() if isinstance(value, kind)]


def from_plain(state: dict[str, Any]) -> dict[str, Any]:
    """The attributes that `to_plain` was given."""
    attributes = dict(state)
    if (version := attributes.pop(FORMAT_KEY)) != FORMAT:
        raise InputError(
            f"This pickle has format {version}, and this gpcore reads formats 1 to {FORMAT}. "
            "A newer gpcore may read it."
        )
    return _mapped(attributes, _restored, {})


def unfitted(kind: str | type) -> Any:
    """An estimator without attributes, which the pickle then sets. Pickles call this by name."""
    return object.__new__(getattr(gpcore, kind) if isinstance(kind, str) else kind)


# Each value that was converted so far, by its id. The value is kept too, so that no other takes
# its id. Without this, an ensemble's thousands of models would each get a copy of their schema.
_Done = dict[int, tuple[Any, Any]]


def _mapped(value: Any, convert: Callable[[Any, _Done], Any], done: _Done) -> Any:
    """A dict, list or tuple with each item converted. Anything else is left to pickle."""
    if type(value) is dict:
        return {key: convert(item, done) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(convert(item, done) for item in value)
    return value


def _plain(value: Any, done: _Done) -> Any:
    if id(value) not in done:
        record = _RECORD_OF.get(type(value))
        fields = {_TAG_KEY: record.tag, **record.fields_of(value)} if record else value
        done[id(value)] = value, _mapped(fields, _plain, done)
    return done[id(value)][1]


def _restored(value: Any, done: _Done) -> Any:
    if id(value) not in done:
        restored = _mapped(value, _restored, done)
        if type(restored) is dict and _TAG_KEY in restored:
            restored = RECORDS[restored.pop(_TAG_KEY)].build(**restored)
        done[id(value)] = value, restored
    return done[id(value)][1]
