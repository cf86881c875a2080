"""What every study is: parameters, the runs that they call for, and a report to write."""

import ast
from collections.abc import Mapping, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any, ClassVar, Generic, Self, TypeVar

from gpcore.errors import InputError, unknown
from gpcore.files import bundled
from gpcore.study.parameters import Parameters
from gpcore.study.report import Report
from gpcore.study.runner import run
from gpcore.study.task import Result, Task
from gpcore.study.workspace import Workspace

P = TypeVar("P", bound=Parameters)


class Study(Generic[P]):
    """A folder of notebooks is a study if its `study.py` defines a subclass of this."""

    name: ClassVar[str]  # the folder's
    is_replication: ClassVar[bool] = False  # `gpcore reproduce` runs these unless told otherwise
    parameter_type: ClassVar[type[Any]]

    def __init__(self, given: Mapping[str, Any] | None = None, workspace: Workspace | None = None):
        self.parameters: P = self.parameter_type.resolve(given or {})
        self.workspace = workspace or Workspace.of()

    @classmethod
    def open(cls, namespace: Mapping[str, Any]) -> Self:
        """The study that a notebook's `globals()` describe.

        papermill only warns of a misspelt parameter, so its injected cell is checked as well.
        """
        names = [name for name in cls.parameter_type.names() if name in namespace]
        for cell in namespace.get("In", []):
            if cell.startswith("# Parameters\n"):
                assigned = (node for node in ast.parse(cell).body if isinstance(node, ast.Assign))
                names += [ast.unparse(node.targets[0]) for node in assigned]
        return cls({name: namespace[name] for name in names})

    def tasks(self) -> list[Task]:
        """Every run that the notebooks will ask for. Listing them checks the data and the names."""
        raise NotImplementedError

    def results(self, tasks: Sequence[Task]) -> list[Result]:
        return run(tasks, self.workspace, self.name)

    @cached_property
    def report(self) -> Report:
        return Report(self.workspace.figures(self.name))


def study_names() -> list[str]:
    return sorted(path.parent.name for path in bundled("notebooks").glob("*/study.py"))


def study_type(name: str) -> type[Study[Any]]:
    if name not in study_names():
        raise unknown("study", name, study_names())
    for found in vars(import_module(f"gpcore.studies.{name}.study")).values():
        if isinstance(found, type) and issubclass(found, Study) and vars(found).get("name") == name:
            return found
    raise InputError(f"notebooks/{name}/study.py defines no Study whose name is {name!r}.")
