"""What a value amounts to, code included, so that a stored run never outlives an edit.

An object counts by what a pickle of it would hold. Code counts by who owns it:

- a library's, by its version;
- gpcore's, by the syntax tree of its file and of the files that this imports;
- a user's or a study's, by what is loaded: each function, and the present value of every outside
  name that it reads. Source would not do, since a notebook's cells run in any order.
"""

import ast
import dataclasses
import dis
import hashlib
import os
import re
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from gpcore import _IMPORTED_AT
from gpcore.engine.numba_internals.calls import python_source_of
from gpcore.files import PACKAGE, bundled

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
Code = FunctionType | type | ModuleType


def as_json(value: Any) -> Any:
    """A description that differs for any two values that could make a run differ."""
    code: list[Code] = []
    described = _described(value, code)
    definitions = [_described(_definition(item), code) for item in code]  # which grows meanwhile
    return {"value": described, "code": hashed(definitions)} if code else described


def _described(value: Any, code: list[Code], holders: tuple[int, ...] = ()) -> Any:
    """Nested lists, in which a function, a class or a module is only its place in `code`."""
    if isinstance(value, str | os.PathLike):
        # A file counts by what it holds, wherever it lies. But a bare word, such as "median", may
        # be a choice that only happens to be a file's name.
        text, digest = os.fspath(value), contents(value)
        return {"file": digest, "word": text if text.isidentifier() else None} if digest else text
    if isinstance(value, int | float | None):
        return value
    if isinstance(value, bytes | complex):
        return hashed(value)
    if isinstance(value, Code):
        if value not in code:
            code.append(value)
        return {"code": code.index(value), "name": getattr(value, "__qualname__", None)}
    if id(value) in holders:  # it holds itself
        return {"holder": holders.index(id(value))}
    return [_described(part, code, (*holders, id(value))) for part in _parts(value)]


def contents(path: str | os.PathLike[str]) -> str | None:
    """The hash of a file's bytes, or None if there is no such file."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file fails on a very long text)
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hashed(value: Any) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else repr(value).encode()).hexdigest()


def _parts(value: Any) -> Any:
    """What an object is made of."""
    kind = type(value)
    if kind in (list, tuple, dict):
        return value.items() if kind is dict else value
    if kind in (set, frozenset):
        return "set", sorted(value, key=repr)
    if kind is property:
        return value.fget, value.fset
    if kind is cached_property:
        return [value.func]
    if compiled := python_source_of(value):
        return compiled
    if _owner(kind.__module__) == "library":
        # An instance that the library itself holds counts by its name. NumPy's global random
        # generator is one: it is inside `scipy.stats.norm`, and differs in every process.
        for name, item in vars(sys.modules[kind.__module__]).items():
            if item is value:
                return kind, name
    elif dataclasses.is_dataclass(value) and hasattr(value, "__dict__"):
        caches = {name for name in vars(value) if type(getattr(kind, name, 0)) is cached_property}
        return kind, {name: item for name, item in vars(value).items() if name not in caches}
    wrapped = getattr(value, "__wrapped__", None)  # as `@cache` and `@classmethod` leave it
    try:
        pickled = value.__reduce_ex__(2)
    except Exception:  # such as a lock or an open file
        return kind, wrapped or re.sub(r"0x\w+", "", repr(value))
    if isinstance(pickled, str):  # a pickle would only name it
        return pickled, wrapped or sys.modules.get(getattr(value, "__module__", ""))
    return [list(part) if isinstance(part, Iterator) else part for part in pickled]


def _definition(item: Code) -> list[Any]:
    """What a function, a class or a module is made of."""
    if isinstance(item, ModuleType):
        if _owner(item.__name__) != "user":
            return [_installed(item.__name__)]
        return [{name: value for name, value in vars(item).items() if name[:2] != "__"}]
    if isinstance(item, type):
        if _owner(item.__module__) != "user":
            return [_installed(item.__module__), item.__bases__]
        # Special methods count. Other special names, such as `__doc__`, are only about the class.
        members = {n: m for n, m in vars(item).items() if n[:2] != "__" or hasattr(m, "__get__")}
        members.pop("__annotate_func__", None)  # from Python 3.14, it holds the class's line number
        return [members, item.__bases__]
    closure = []
    for cell in item.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            closure.append(cell.cell_contents)
    # A wrapper takes on the `__module__` of what it wraps, but keeps its own globals.
    if _owner(module := item.__globals__.get("__name__", "")) != "user":
        return [_installed(module), getattr(item, "__wrapped__", closure)]
    body = _body(item.__code__, item)
    return [*body, closure, item.__defaults__, item.__kwdefaults__, vars(item)]


def _body(code: CodeType, function: FunctionType) -> Iterator[Any]:
    """A function's compiled body, the globals that it reads, and the modules that it imports."""
    namespace = function.__globals__
    signature = code.co_varnames, code.co_argcount, code.co_kwonlyargcount
    yield hashed([signature, code.co_code, code.co_exceptiontable, code.co_names])
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a function or a class inside this one
            yield from _body(constant, function)
        else:
            yield None if constant is function.__doc__ else constant
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for i, step in enumerate(steps):
        if step.opname == "IMPORT_NAME":
            level, names = steps[i - 2].argval, steps[i - 1].argval
            with suppress(ImportError):
                yield __import__(step.argval, namespace, None, names, level)
        elif step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval[:2] != "__":
            yield namespace.get(step.argval)
    if {"eval", "globals"} & set(code.co_names):  # it may reach any name beside it
        plain = FunctionType | type | int | float | str
        yield {
            n: value for n, value in namespace.items() if n[0] != "_" and isinstance(value, plain)
        }


@cache
def _owner(module: str) -> str:
    """Whose code a module is, by where it lies: "gpcore", "library" or "user"."""
    if module in sys.builtin_module_names:
        return "library"
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if module == "__main__" or file.is_relative_to(bundled("notebooks")):
        return "user"
    if file.is_relative_to(PACKAGE):
        return "gpcore"
    is_installed = {"site-packages", "dist-packages"} & set(file.parts)
    return "library" if is_installed or file.is_relative_to(_STANDARD_LIBRARY) else "user"


def _installed(module: str) -> str:
    """A hash of a library's module, or of one of gpcore's and of all that it imports."""
    if _owner(module) == "library":
        return _library(module)
    file = Path(sys.modules[module].__file__ or "")
    waiting = list(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    found: dict[Path, str] = {}
    while waiting:
        if (file := waiting.pop()) not in found:
            found[file], imported = _syntax(file, file.stat().st_mtime)
            waiting += imported
    return hashed(sorted(found.values()))


@cache
def _syntax(file: Path, modified: float) -> tuple[str, list[Path]]:
    """The hash of a file of gpcore's, and the other files that its top level imports."""
    source = file.read_text(encoding="utf-8")
    tree, imported = _without_docstrings(ast.parse(source)), []
    for node in tree.body:
        if isinstance(node, ast.Import):
            imported += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imported += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    stems = [PACKAGE.parent.joinpath(*n.split(".")) for n in imported if n.startswith("gpcore")]
    files = [f for s in stems for f in (s.with_suffix(".py"), s / "__init__.py") if f.is_file()]
    libraries = {_version(name.partition(".")[0]) for name in imported}
    data = [contents(path) for path in sorted(file.parent.iterdir()) if f'"{path.name}"' in source]
    # If the file was edited after gpcore's import, this process may be running either version. Its
    # runs then get keys that no other process uses.
    process = _IMPORTED_AT < modified <= time.time() and (_IMPORTED_AT, modified)
    return hashed([ast.dump(tree), sorted(libraries), data, process]), files


def _without_docstrings(node: Any) -> Any:
    if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
        first = 0 if ast.get_docstring(node, clean=False) is None else 1
        node.body = [_without_docstrings(statement) for statement in node.body[first:]]
    return node


@cache
def _library(module: str) -> str:
    """A user may install their own method and edit it at the same version, so its file counts."""
    package, file = module.partition(".")[0], getattr(sys.modules[module], "__file__", "")
    is_editable = package not in sys.stdlib_module_names and file.endswith(".py")
    return hashed([module, _version(package), is_editable and contents(file)])


@cache
def _version(package: str) -> str:
    if package in (*sys.stdlib_module_names, "gpcore"):
        return ""
    with suppress(PackageNotFoundError):  # or it is installed under another name
        return version(package)
    return str(getattr(sys.modules.get(package), "__version__", ""))
