"""What a study is: parameters, the runs that they call for, and a report."""

import ast
import sys
from collections.abc import Mapping, MutableMapping, Sequence
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar, Generic, Self, TypeVar

import pandas as pd

from gpcore.errors import InputError, NotTested, unknown
from gpcore.files import bundled
from gpcore.study.design import Cell, Design
from gpcore.study.parameters import Parameters, read_parameter_file
from gpcore.study.report import Report
from gpcore.study.runner import run
from gpcore.study.task import Result, Task
from gpcore.study.workspace import Workspace

P = TypeVar("P", bound=Parameters)


class Study(Generic[P]):
    """A folder of notebooks is a study if its `study.py` defines a subclass of this."""

    folder: ClassVar[Path]  # where the class is defined
    name: ClassVar[str]  # by default, the folder's
    is_replication: ClassVar[bool] = False  # `gpcore reproduce` runs these unless told otherwise
    parameter_type: ClassVar[type[Any]]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        source = getattr(sys.modules.get(cls.__module__), "__file__", None)
        cls.folder = Path(source).resolve().parent if source else Path.cwd()
        if not hasattr(cls, "name") and hasattr(cls, "parameter_type"):  # else it is abstract
            cls.name = cls.folder.name

    def __init__(self, given: Mapping[str, Any] | None = None, workspace: Workspace | None = None):
        self._given = dict(given or {})
        self.parameters: P = self.parameter_type.resolve(self._given)
        self.workspace = workspace or Workspace.of()

    @classmethod
    def open(cls, namespace: Mapping[str, Any], files: Sequence[str] = ()) -> Self:
        """The study that a notebook's `globals()` describe, over any parameter `files`.

        papermill only warns of a misspelt parameter, so its injected cell is checked as well.
        """
        names = [name for name in cls.parameter_type.names() if name in namespace]
        for cell in namespace.get("In", []):
            if cell.startswith("# Parameters\n"):
                assigned = (node for node in ast.parse(cell).body if isinstance(node, ast.Assign))
                names += [ast.unparse(node.targets[0]) for node in assigned]
        given: dict[str, Any] = {}
        for file in [files] if isinstance(files, str) else files:
            given = cls.parameter_type.overridden(given, read_parameter_file(cls.folder / file))
        study = cls(cls.parameter_type.overridden(given, {name: namespace[name] for name in names}))
        # papermill may pass a list or a number as text. Later cells get it as it was meant.
        if isinstance(namespace, MutableMapping):
            values = study.parameters.as_dict(everything=True)
            namespace.update({n: values[n] for n in names if isinstance(namespace[n], str)})
        return study

    @property
    def at_defaults(self) -> bool:
        """Whether the parameters are the published ones, for which notebooks assert their prose."""
        return bool(self.parameters.as_dict() == self.parameter_type().as_dict())

    def tasks(self) -> list[Task]:
        """Every run that the notebooks will ask for. Listing them checks the data and the names."""
        raise NotImplementedError

    def cautions(self) -> list[str]:
        """What the user should know of these parameters before anything is computed."""
        return []

    def methods_used(self) -> dict[str, Any]:
        """Each method's class and settings, for the manifest."""
        return {}

    def scores(self) -> pd.DataFrame:
        """What a design gathers: a row per run, with `dataset`, `method`, `seed` and its scores.

        The first score is the one that is tabulated and drawn.
        """
        raise NotImplementedError

    def scored_tasks(self) -> list[Task]:
        """The runs that `scores` reads. A cell of a design computes only these."""
        return self.tasks()

    @cached_property
    def design(self) -> Design:
        """What the parameters `factors` and `generators` state. Without them it has no cells."""
        return Design(self.parameters.factors or {}, self.parameters.generators)

    def variant(self, settings: Mapping[str, Any]) -> Self:
        """The same study with these parameters changed, and without a design of its own."""
        changes = {**settings, "factors": None, "generators": None}
        return type(self)(self.parameter_type.overridden(self._given, changes), self.workspace)

    @cached_property
    def variants(self) -> list[tuple[Cell, Self]]:
        """Each cell of the design, and the study at that cell's settings."""
        return [(cell, self.variant(self.design.settings(cell))) for cell in self.design]

    def design_scores(self) -> pd.DataFrame:
        """Every cell's `scores` in one table, after a column per factor."""
        if not self.design:
            raise NotTested("It needs the parameter `factors`.")
        self.results([task for _, study in self.variants for task in study.scored_tasks()])
        scores = pd.concat([study.scores().assign(**cell) for cell, study in self.variants])
        factors = list(self.design.levels)
        return scores[[*factors, *scores.columns.drop(factors)]].reset_index(drop=True)

    def results(self, tasks: Sequence[Task]) -> list[Result]:
        """Each task's labels and result: from the store, or else computed and stored."""
        return run(tasks, self.workspace)

    @cached_property
    def report(self) -> Report:
        return Report(self.workspace.figures(self.name))


def study_names() -> list[str]:
    return sorted(path.parent.name for path in bundled("notebooks").glob("*/study.py"))


def study_type(name: str) -> type[Study[Any]]:
    if name not in study_names():
        raise unknown("study", name, study_names())
    module = import_module(f"gpcore.studies.{name}.study")
    for found in studies_in(module):
        if found.name == name:
            return found
    raise InputError(f"notebooks/{name}/study.py defines no Study whose name is {name!r}.")


def studies_in(module: ModuleType) -> list[type[Study[Any]]]:
    """The subclasses of `Study` that a module defines, and does not merely import."""
    classes = (item for item in vars(module).values() if isinstance(item, type))
    return [c for c in classes if issubclass(c, Study) and c.__module__ == module.__name__]
