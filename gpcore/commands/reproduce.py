"""`gpcore reproduce`: compute a study's runs, execute its notebooks, and file the results."""

import argparse
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType
from typing import Any

from gpcore.errors import InputError, unknown
from gpcore.files import bundled
from gpcore.study import sweep
from gpcore.study.base import Study, studies_in, study_names, study_type
from gpcore.study.design import settings_by_level
from gpcore.study.filing import agreement, write_report
from gpcore.study.parameters import as_meant, read_parameter_file
from gpcore.study.report import Report
from gpcore.study.runner import STUDY_FILE, modules_of, run_and_count
from gpcore.study.task import Task
from gpcore.study.workspace import Workspace, file_all, staging_in
from gpcore.validation import annotations

Given = Mapping[str, Any]


class Home:
    """Where a bundled study lives. It runs in the folder from which the command is given."""

    def __init__(self, kind: type[Study[Any]]) -> None:
        self.kind = kind
        self.folder = bundled("notebooks", kind.name)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """The working folder and the import path in which the study is planned and run."""
        yield

    def parameters(self, quick: bool) -> dict[str, Any]:
        scale = bundled("params", "quick" if quick else "", f"{self.kind.name}.yaml")
        return read_parameter_file(scale)

    def as_seen_inside(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The command line's parameters, with any path leading to the same file once entered."""
        return dict(given)

    def notebooks(self) -> list[Path]:
        return sorted(path for path in self.folder.glob("*.ipynb") if path.name[0] != ".")


class OwnHome(Home):
    """Where a user's study lives. It runs in that folder, as its notebooks do in Jupyter."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._modules: dict[str, ModuleType] = {}
        with self.entered():
            found = studies_in(import_module(Path(STUDY_FILE).stem))
        if len(found) != 1 or not hasattr(found[0], "parameter_type"):
            raise InputError(
                f"{folder / STUDY_FILE} must define one subclass of Study, with a parameter_type. "
                "`gpcore new` writes an example."
            )
        self.kind = found[0]

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Every such folder has a module called `study`, so each is forgotten on leaving."""
        sys.path.insert(0, str(self.folder))
        sys.modules.update(self._modules)
        invalidate_caches()
        try:
            with chdir(self.folder):
                yield
        finally:
            sys.path.remove(str(self.folder))
            self._modules = {name: sys.modules.pop(name) for name in modules_of(self.folder)}

    def parameters(self, quick: bool) -> dict[str, Any]:
        """The quick ones are changes to the full ones."""
        full, changes = (self.folder / "params" / f"{name}.yaml" for name in ("full", "quick"))
        return self.kind.parameter_type.overridden(
            read_parameter_file(full), read_parameter_file(changes) if quick else {}
        )

    def as_seen_inside(self, given: Mapping[str, Any]) -> dict[str, Any]:
        kinds = annotations(self.kind.parameter_type)
        meant = {n: as_meant(n, v, kinds[n]) if n in kinds else v for n, v in given.items()}
        return _with_paths(meant, self._from_inside)

    def _from_inside(self, file: Path) -> Path:
        if not file.is_file():
            return file
        file = file.absolute()
        return file.relative_to(self.folder) if file.is_relative_to(self.folder) else file


def _with_paths(value: Any, locate: Callable[[Path], Path]) -> Any:
    """Parameters in which each text that looks like a file's name has gone through `locate`."""
    if isinstance(value, dict):
        return {name: _with_paths(item, locate) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, locate) for item in value]
    if isinstance(value, str) and len(value) < 250 and (file := Path(value)).suffix:
        return value if locate(file) == file else str(locate(file))
    return value


def home_of(study: str) -> Home:
    """A bundled study's name comes first. A folder of that name is reached as `./name`."""
    if study in study_names():
        return Home(study_type(study))
    folder = Path(study)
    if (folder / STUDY_FILE).is_file():
        if folder.resolve().parent == bundled("notebooks").resolve():
            return Home(study_type(folder.resolve().name))
        return OwnHome(folder)
    if folder.exists() or folder.name != study:
        raise InputError(
            f"{study} is not a folder with a {STUDY_FILE}. `gpcore new FOLDER` writes one."
        )
    raise unknown("study", study, study_names())


@dataclass
class _Execution:
    """One execution of a study's notebooks, and the runs that must be stored before it."""

    study: Study[Any]
    tasks: list[Task]
    heading: str
    place: Path = Path()  # under --out


@dataclass
class _Plan:
    """A study whose parameters, data and methods have all been checked."""

    home: Home
    study: Study[Any]
    executions: list[_Execution]
    cautions: list[str]


def run(arguments: argparse.Namespace) -> None:
    out = Path(arguments.out)
    workspace = Workspace.of(out, arguments.jobs, arguments.scheduler)
    workspace = replace(workspace, out=workspace.out.absolute())  # a study has its own folder
    sys.path.append(str(Path.cwd()))  # where `module:Class` finds a user's own method
    homes = _homes(arguments.studies)
    from_file = _from_file(Path(arguments.params)) if arguments.params else {}
    overrides = dict(arguments.overrides)
    sweeps = _sweeps(arguments.sweeps, overrides)
    _refuse_unknown(from_file | overrides | dict(arguments.sweeps), homes)
    plans = [
        _plan(home, arguments.quick, [from_file, overrides], sweeps, workspace)
        for home in homes
        if not sweeps or any(map(home.kind.parameter_type.accepts, sweeps))
    ]
    for line in dict.fromkeys(f"{p.study.name}: {note}" for p in plans for note in p.cautions):
        print(f"gpcore: warning: {line}", file=sys.stderr)
    for plan in plans:
        name = plan.study.name
        _carry_out(plan)
        if not sweeps:
            print(f"{name}: figures and tables are in {out / 'figures' / name}", flush=True)
        if plan.study.design:
            print(f"{name}: the sweep's tables and figures are in {out / _place_of(plan.study)}")
    for plan in plans:
        if not sweeps and not isinstance(plan.home, OwnHome) and (verdict := agreement(plan.study)):
            print(f"{plan.study.name}: {verdict}")


def _homes(studies: list[str]) -> list[Home]:
    homes = {home.folder: home for home in map(home_of, studies or study_names())}.values()
    names = [home.kind.name for home in homes]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"Two studies are both called {name!r}, and would share one folder.")
    return [home for home in homes if studies or home.kind.is_replication]


def _from_file(path: Path) -> dict[str, Any]:
    """A table that is not found from here is looked for beside the parameter file."""

    def located(file: Path) -> Path:
        return path.parent / file if not file.exists() and (path.parent / file).is_file() else file

    if path.is_file() and not path.stat().st_size:  # as a failed download or save leaves it
        raise InputError(f"The parameter file {path} is empty.")
    return _with_paths(read_parameter_file(path), located)


def _sweeps(options: Sequence[Sequence[str]], overrides: Given) -> Given:
    """The factors that the `--sweep` options state."""
    factors = {}
    for name, text in options:
        if name in factors:
            raise InputError(f"--sweep {name} is given twice. List all its values in one.")
        if name in overrides:
            raise InputError(f"{name} is given by both -p and --sweep.")
        factors[name] = settings_by_level(name, sweep.read_values(name, text))
    return factors


def _refuse_unknown(given: Given, homes: Sequence[Home]) -> None:
    """A parameter must belong to at least one of the studies."""
    kinds = [home.kind.parameter_type for home in homes]
    for name, value in given.items():
        if not any(kind.accepts(name) for kind in kinds):
            error = unknown("parameter", name, [known for kind in kinds for known in kind.names()])
            hints = filter(None, (kind.hint(name, value) for kind in kinds))
            raise InputError(next(hints, str(error)))


def _plan(
    home: Home, quick: bool, layers: Sequence[Given], sweeps: Given, workspace: Workspace
) -> _Plan:
    """The study takes those of the given parameters that it has. A later layer overrides."""
    parameter_type = home.kind.parameter_type
    try:
        given = home.parameters(quick)
        for layer in layers:
            own = {name: value for name, value in layer.items() if parameter_type.accepts(name)}
            given = parameter_type.overridden(given, home.as_seen_inside(own))
        factors = {
            name: {label: home.as_seen_inside(settings) for label, settings in levels.items()}
            for name, levels in sweeps.items()
            if parameter_type.accepts(name)
        }
        with home.entered():
            if factors:
                # The notebooks of a grid show the study at each parameter's first value.
                for levels in factors.values():
                    given = parameter_type.overridden(given, next(iter(levels.values())))
                given["factors"] = (parameter_type.resolve(given).factors or {}) | factors
            study = home.kind(given, workspace)
            if study.design and home.kind.scores is Study.scores:
                raise InputError("It has no scores() for a sweep to gather.")
            studies = [study, *(variant for _, variant in study.variants)]
            cautions = [caution for each in studies for caution in each.cautions()]
            return _Plan(home, study, _executions(study, is_swept=bool(factors)), cautions)
    except InputError as error:
        raise InputError(f"{home.kind.name}: {error}") from None


def _executions(study: Study[Any], is_swept: bool) -> list[_Execution]:
    """A sweep of one parameter executes the notebooks for each value. All else does so once."""
    place = _place_of(study) if is_swept else Path()
    if is_swept and len(study.design.levels) == 1:
        return [
            _Execution(
                variant,
                variant.tasks(),
                f"{study.name}, {name} = {value}",
                place / sweep.folder_name(f"value={value}"),
            )
            for cell, variant in study.variants
            for name, value in cell.items()
        ]
    in_cells = [task for _, variant in study.variants for task in variant.scored_tasks()]
    return [_Execution(study, [*study.tasks(), *in_cells], study.name, place)]


def _place_of(study: Study[Any]) -> Path:
    return Path("sweeps", study.name, sweep.folder_name("+".join(study.design.levels)))


def _carry_out(plan: _Plan) -> None:
    study, workspace = plan.study, plan.study.workspace
    with plan.home.entered():
        for step in plan.executions:
            _, computed, stored = run_and_count(step.tasks, workspace, step.heading)
            print(f"{step.heading}: {computed} runs computed, {stored} already stored.", flush=True)
            write_report(step.study, step.tasks, plan.home.notebooks(), workspace.out / step.place)
        if study.design:
            destination = workspace.out / _place_of(study)
            with staging_in(workspace.out) as staging:
                medians = sweep.gather(Report(staging), study.design, study.design_scores())
                file_all(staging, destination, list(destination.glob("specification_*")))
            print(medians.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
