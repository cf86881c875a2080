"""A hash of what code does, which does not follow how it is written.

Starting from a run's function and estimator, it follows every function, class and constant that
their bytecode can reach, and hashes the instructions and the values. Comments, docstrings,
annotations, error messages and file names are not in it. Names are replaced by numbers, in the
order in which they are met, so a rename or a move leaves the hash alone.

It errs on the safe side. New logic that happens to give the same results changes the hash. So can
renaming something whose name is also used for another thing, or is spelt out in a string.
"""

import dataclasses
import dis
import hashlib
import inspect
import io
import re
import sys
import sysconfig
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.util import resolve_name
from pathlib import PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from gpcore.engine.numba_internals.calls import python_source_of
from gpcore.study.contents import contents

_CALLED_BY_LIBRARIES = {"fit", "predict", "score", "transform", "get_params", "set_params"}
# Renaming a method of ours that is called `take` may also have renamed NumPy's, so these count.
_FOREIGN_NAMES = {n for kind in (np.ndarray, list, dict, set, str, float) for n in dir(kind)}
_ATTRIBUTE_READS = {"LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR"}
# These follow the line breaks, the imports or the alphabetical order of names, and not the logic.
_LAYOUT = {"NOP", "EXTENDED_ARG", "PUSH_NULL", "MAKE_CELL", "LOAD_CLOSURE"}
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


class _Name(NamedTuple):
    """An attribute or keyword. Whether it is ours to rename is known only after the walk."""

    text: str


@cache
def code_digest(*roots: Any) -> tuple[str, frozenset[str]]:
    """The hash of these functions and classes, and the modules in which it found code."""
    walk = _Walk()
    # A task passes its function's arguments by name.
    walk.strings |= {n for root in roots if inspect.isfunction(root) for n in _parameters(root)}
    tokens = [walk.describe(root) for root in roots]
    tokens += walk.definitions()
    return hashlib.sha256(repr(walk.anonymous(tokens)).encode()).hexdigest(), frozenset(
        walk.modules
    )


def is_followed(module: str | None) -> bool:
    """gpcore and the user's own code are followed. An installed library counts by name alone."""
    package = (module or "builtins").partition(".")[0]
    if package == "gpcore" or package in sys.stdlib_module_names:
        return package == "gpcore"
    if package.startswith("_cython_"):  # the made-up home of the type of a compiled function
        return False
    home = getattr(sys.modules.get(package), "__file__", None) or ""
    return package == "__main__" or not home.startswith(_INSTALLED)


class _Walk:
    def __init__(self) -> None:
        self.found: dict[Any, int] = {}  # our functions and classes, numbered as they are met
        self.modules: set[str] = set()
        self.attributes_read = dict.fromkeys(sorted(_CALLED_BY_LIBRARIES))
        self.own_names: set[str] = set()
        self.strings: set[str] = set()
        self.keywords: dict[Any, set[str]] = {}  # by the function, class or method name called

    def definitions(self) -> list[Any]:
        """What each function and class that was met holds, until nothing new is met."""
        bodies: dict[Any, Any] = {}
        members: dict[tuple[type, str], Any] = {}
        done = None
        while done != (done := (len(bodies), len(members))):
            for item in [item for item in self.found if item not in bodies]:
                self.modules.add(item.__module__)
                bodies[item] = self._class(item) if inspect.isclass(item) else self._function(item)
            # The type of an object is unknown, so `x.size` reaches the `size` of every class.
            classes: list[Any] = [item for item in self.found if inspect.isclass(item)]
            for kind in classes:
                for name in [*_special_methods(kind), *self.attributes_read]:
                    if (kind, name) not in members and name in _members(kind):
                        self.own_names.add(name)
                        members[kind, name] = self.describe(vars(kind)[name])
        by_keyword = [self._keyword_parameters(f) for f in bodies if inspect.isfunction(f)]
        methods = [[self.found[kind], _Name(name), body] for (kind, name), body in members.items()]
        return [list(bodies.values()), methods, by_keyword]

    def anonymous(self, tokens: list[Any]) -> list[Any]:
        """The tokens, with each name that we are free to change replaced by a number."""
        free = self.own_names - self.strings - _FOREIGN_NAMES - _CALLED_BY_LIBRARIES
        numbers: dict[str, int] = {}

        def replaced(token: Any) -> Any:
            if isinstance(token, _Name) and token.text in free and not token.text.startswith("__"):
                return ["name", numbers.setdefault(token.text, len(numbers))]
            return [replaced(part) for part in token] if isinstance(token, list) else token

        return replaced(tokens)

    def describe(self, value: Any) -> Any:
        """A value as nested lists. Code of ours is only numbered here, and described later."""
        if value is not None and any(value is stream for stream in (sys.stdout, sys.stderr)):
            value = io.TextIOWrapper  # Jupyter replaces these, and must find a terminal's runs
        if isinstance(value, str):
            self.strings.add(value)
            self.attributes_read[value] = None  # it may go to `getattr`
        if value is None or isinstance(value, int | float | complex | str | bytes | slice | range):
            return repr(value)
        if isinstance(value, np.ndarray | np.generic):
            return [str(value.dtype), repr(value.tolist())]
        if isinstance(value, re.Pattern):
            return [value.pattern, value.flags]
        if isinstance(value, PurePath):
            return contents(value)
        if isinstance(value, set | frozenset):
            return ["set", *map(self.describe, sorted(value, key=repr))]
        if isinstance(value, tuple | list | dict):
            items = value.items() if isinstance(value, dict) else value
            return [self.describe(type(value)), *map(self.describe, items)]
        if isinstance(value, ModuleType):
            public = {k: v for k, v in vars(value).items() if not k.startswith("__")}
            return self.describe(public) if is_followed(value.__name__) else value.__name__
        if (parts := _unwrapped(value)) is not None:
            return [self.describe(part) for part in parts]
        is_code = inspect.isfunction(value) or inspect.isclass(value)
        if is_code and is_followed(value.__module__):
            return ["ours", self.found.setdefault(value, len(self.found))]
        if is_followed(type(value).__module__):
            state = getattr(value, "__dict__", {}).items()
            return [self.describe(type(value)), *([_Name(k), self.describe(v)] for k, v in state)]
        named = value if hasattr(value, "__name__") else type(value)
        settings = (
            value.get_params(deep=False) if not is_code and hasattr(value, "get_params") else 0
        )
        return [getattr(named, "__module__", ""), named.__name__, self.describe(settings)]

    def _class(self, kind: type) -> list[Any]:
        defaults = getattr(kind, "_field_defaults", vars(kind))
        fields = [[_Name(name), self.describe(defaults.get(name))] for name in _fields(kind)]
        self.own_names.update(_fields(kind))
        if dataclasses.is_dataclass(kind):
            made = (field.default_factory for field in dataclasses.fields(kind))
            fields += [self.describe(f) for f in made if f is not dataclasses.MISSING]
        return [[self.describe(base) for base in kind.__bases__], fields]

    def _function(self, function: FunctionType) -> list[Any]:
        code, cells = function.__code__, function.__closure__ or ()
        captured = zip(code.co_freevars, cells, strict=True)
        outer = {name: self.describe(cell.cell_contents) for name, cell in captured}
        defaults = [function.__defaults__, list((function.__kwdefaults__ or {}).values())]
        return [self.describe(defaults), self._code(code, function.__globals__, outer)]

    def _code(self, code: CodeType, globals_: dict[str, Any], outer: dict[str, Any]) -> list[Any]:
        variables: dict[str, Any] = {name: ["outer", outer.get(name)] for name in code.co_freevars}
        for name in code.co_varnames:  # these are in order of appearance, the parameters first
            variables.setdefault(name, len(variables))
        steps = _instructions(code)
        for step in steps:
            if step.opcode in dis.hasfree:
                variables.setdefault(step.argval, len(variables))
        offsets = [step.offset for step in steps]

        def position(offset: int) -> int:
            return bisect_left(offsets, offset)

        tokens: list[Any] = [code.co_argcount, code.co_kwonlyargcount]
        raising = [step.positions for step in steps if step.opname == "RAISE_VARARGS"]
        callees: list[Any] = []
        keywords: set[str] = set()
        for step, value in _resolved(steps, globals_):
            name, argument = step.opname, step.argval
            if value is not _UNRESOLVED:
                callees += [value, *(_unwrapped(value) or ())] if callable(value) else []
                tokens.append(self.describe(value))
            elif name in _ATTRIBUTE_READS:
                self.attributes_read[argument] = None
                callees.append(argument)
                tokens.append(["attribute", _Name(argument)])
            elif name in ("STORE_ATTR", "DELETE_ATTR"):
                self.own_names.add(argument)
                self.attributes_read[argument] = None  # it may be a property with a setter
                tokens.append([name, _Name(argument)])
            elif _names_keywords(step, steps):
                keywords.update(code.co_consts[step.arg])
                tokens.append([_Name(keyword) for keyword in code.co_consts[step.arg]])
            elif isinstance(argument, CodeType):
                tokens.append(self._code(argument, globals_, variables))
            elif step.opcode in dis.hasconst:
                is_message = isinstance(argument, str) and any(_inside(step, r) for r in raising)
                tokens.append([name, "message" if is_message else self.describe(argument)])
            elif step.opcode in dis.haslocal or step.opcode in dis.hasfree:
                tokens.append([name, variables.get(argument)])
            elif step.opcode in dis.hasjrel:
                tokens.append([name, position(argument)])
            else:
                tokens.append([name, argument if step.opcode in dis.hasname else step.arg])
        for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
            tokens.append([position(offset) for offset in entry[:3]])
        for callee in callees:
            if isinstance(callee, str | FunctionType | type):
                self.keywords.setdefault(callee, set()).update(keywords)
        return tokens

    def _keyword_parameters(self, function: FunctionType) -> list[Any]:
        """The parameters that may be passed by name. Swapping two such names changes results."""
        *path, name = function.__qualname__.split(".")
        owner = function.__globals__.get(path[0]) if name == "__init__" and path else None
        passed = set().union(*(self.keywords.get(key, ()) for key in (function, name, owner)))
        by_name = {i: n for i, n in enumerate(_parameters(function)) if n in passed}
        self.own_names.update(by_name.values())
        return [[i, _Name(n)] for i, n in by_name.items()]


_UNRESOLVED = object()


@cache
def _instructions(code: CodeType) -> list[dis.Instruction]:
    steps = (step for step in dis.get_instructions(code) if step.opname not in _LAYOUT)
    return [part for step in steps for part in _unpaired(step)]


def _unpaired(step: dis.Instruction) -> list[dis.Instruction]:
    """From Python 3.13, two steps on local variables become one if they are on the same line.

    That also decides whether Python 3.14 borrows a variable's value, which changes no result.
    """
    if step.opcode not in dis.haslocal:
        return [step]
    names = re.split("_(?=LOAD|STORE)", step.opname.replace("_BORROW", ""))
    variables = step.argval if len(names) > 1 else [step.argval]
    return [step._replace(opname=n, argval=v) for n, v in zip(names, variables, strict=True)]


def _resolved(steps: list[dis.Instruction], globals_: dict[str, Any]) -> Iterator[tuple[Any, Any]]:
    """Each step, with the value that it loads if that is a global, or comes from a module.

    `operators.ADD` and `ADD` then read alike, so it does not matter how a name was imported.
    """
    module, skipped = None, 0
    for i, step in enumerate(steps):
        value: Any = _UNRESOLVED
        if skipped:
            skipped -= 1
            continue
        if step.opname == "LOAD_GLOBAL" and step.argval in globals_ and step.argval[:2] != "__":
            value = globals_[step.argval]
            while (
                isinstance(value, ModuleType) and steps[i + 1 + skipped].opname in _ATTRIBUTE_READS
            ):
                attribute, skipped = steps[i + 1 + skipped].argval, skipped + 1
                value = getattr(value, attribute, attribute)
        elif step.opname == "IMPORT_NAME":
            name = resolve_name(
                "." * steps[i - 2].argval + step.argval, globals_.get("__package__")
            )
            known = name.partition(".")[0] in sys.modules and is_followed(name)
            module = import_module(name) if known else None
            if module:  # a `from` import's names follow, and otherwise the whole module counts
                value = None if steps[i - 1].argval else module
        elif step.opname == "IMPORT_FROM" and module:
            value = getattr(module, step.argval, None)
        yield step, value


def _unwrapped(value: Any) -> list[Any] | None:
    """What a decorated function is made of."""
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, ModuleType | type):
        return None
    if compiled := python_source_of(value):
        return list(compiled)
    wrapped = getattr(value, "__wrapped__", None)
    # A wrapper of our own is described as any function is, with the wrapped one in its closure.
    own_wrapper = inspect.isfunction(value) and is_followed(value.__globals__.get("__name__"))
    return [wrapped] if wrapped and not own_wrapper else None


def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _fields(kind: type) -> list[str]:
    is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    return list(inspect.get_annotations(kind)) if is_record else []


@cache
def _members(kind: Any) -> set[str]:
    """Its own methods and constants, without what a dataclass or a named tuple is given."""
    own = dict(vars(kind))  # a copy, since from Python 3.14 reading annotations adds to it
    return {
        name
        for name, member in own.items()
        if name not in _fields(kind) and (not name.startswith("__") or _is_written_out(member))
    }


@cache
def _special_methods(kind: Any) -> list[str]:
    """Those such as `__len__`, which Python calls unasked. Some of them cannot affect a run."""
    idle = ("__repr__", "__init_subclass__", "__annotate__", "__annotate_func__")
    return sorted(name for name in _members(kind) if name.startswith("__") and name not in idle)


def _is_written_out(member: Any) -> bool:
    function = inspect.unwrap(getattr(member, "__func__", member))
    return inspect.isfunction(function) and not function.__code__.co_filename.startswith("<string")


def _names_keywords(step: dis.Instruction, steps: list[dis.Instruction]) -> bool:
    if step.opname == "LOAD_CONST" and isinstance(step.argval, tuple):  # from Python 3.13 on
        return steps[steps.index(step) + 1].opname == "CALL_KW"
    return step.opname == "KW_NAMES"


def _inside(step: dis.Instruction, span: Any) -> bool:
    own: Any = step.positions
    if None in (*own, *span):
        return False
    start, end = (span.lineno, span.col_offset), (span.end_lineno, span.end_col_offset)
    return start <= (own.lineno, own.col_offset) < end
