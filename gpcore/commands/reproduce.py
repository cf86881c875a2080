"""`gpcore reproduce`: compute a study's runs, execute its notebooks, and file the results."""

import argparse
import json
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from gpcore.errors import InputError, RunError, unknown
from gpcore.files import bundled
from gpcore.study.base import Study, study_names, study_type
from gpcore.study.manifest import agreement, manifest, read_manifest
from gpcore.study.notebooks import execute
from gpcore.study.parameters import read_parameter_file
from gpcore.study.pool import in_parallel
from gpcore.study.runner import run_and_count
from gpcore.study.task import Task
from gpcore.study.workspace import Workspace

_ABANDONED = 24 * 3600  # seconds after which a staging folder must be a killed command's


def run(arguments: argparse.Namespace) -> None:
    workspace = Workspace.of(arguments.out, arguments.jobs, arguments.scheduler)
    sys.path.append(str(Path.cwd()))  # where `module:Class` finds a user's own method
    plans = [(study, study.tasks()) for study in _studies(arguments, workspace)]
    workspace.out.mkdir(parents=True, exist_ok=True)
    for study, tasks in plans:
        computed = run_and_count(tasks, workspace, study.name)[1]
        stored = len({task.key for task in tasks}) - computed
        print(f"{study.name}: {computed} runs computed, {stored} already stored.", flush=True)
        _report(study, tasks)
        print(
            f"{study.name}: figures and tables are in {workspace.figures(study.name)}", flush=True
        )
    for study, _ in plans:
        if verdict := agreement(study):
            print(f"{study.name}: {verdict}")


def _studies(arguments: argparse.Namespace, workspace: Workspace) -> list[Study[Any]]:
    """Each study takes those of the given parameters that it has. All are checked now."""
    kinds = [study_type(name) for name in dict.fromkeys(arguments.studies or study_names())]
    kinds = [kind for kind in kinds if arguments.studies or kind.is_replication]
    given = _from_file(Path(arguments.params)) if arguments.params else {}
    given |= dict(arguments.overrides)
    known = [name for kind in kinds for name in kind.parameter_type.names()]
    for name in given:
        if name not in known:
            raise unknown("parameter", name, known)
    studies = []
    for kind in kinds:
        scale = bundled("params", "quick" if arguments.quick else "", f"{kind.name}.yaml")
        own = {name: value for name, value in given.items() if name in kind.parameter_type.names()}
        try:
            studies.append(kind(read_parameter_file(scale) | own, workspace))
        except InputError as error:
            raise InputError(f"{kind.name}: {error}") from None
    return studies


def _from_file(path: Path) -> dict[str, Any]:
    """A table that is not found from here is looked for beside the parameter file."""

    def located(value: Any) -> Any:
        if isinstance(value, list):
            return [located(item) for item in value]
        is_path = isinstance(value, str) and len(value) < 250 and Path(value).suffix
        beside = is_path and not Path(value).exists() and (path.parent / value).is_file()
        return str(path.parent / value) if beside else value

    return {name: located(value) for name, value in read_parameter_file(path).items()}


def _report(study: Study[Any], tasks: Sequence[Task]) -> None:
    """Execute the notebooks aside, so that a failure leaves the earlier results as they were."""
    out = study.workspace.out
    for old in out.glob(".staging-*"):
        if old.exists() and time.time() - old.stat().st_mtime > _ABANDONED:
            shutil.rmtree(old, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix=".staging-", dir=out, ignore_cleanup_errors=True
    ) as name:
        staging = Path(name).resolve()
        _execute_notebooks(study, staging)
        files = [p.relative_to(staging).as_posix() for p in staging.glob(f"*/{study.name}/*")]
        record = json.dumps(manifest(study, tasks, files), indent=2) + "\n"
        outdated = set(read_manifest(study.report.folder).get("files", [])) - set(files)
        for file in files:
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            (staging / file).replace(out / file)
        for path in out.glob(f"*/{study.name}/*"):
            if path.relative_to(out).as_posix() in outdated:
                path.unlink(missing_ok=True)
        study.report.write("manifest.json", record.encode())


def _execute_notebooks(study: Study[Any], staging: Path) -> None:
    sources = sorted(bundled("notebooks", study.name).glob("*.ipynb"))
    targets = [staging / "notebooks" / study.name / source.name for source in sources]
    out, parameters = study.workspace.out, study.parameters.as_dict()
    environment = {
        "GPCORE_OUT": str(out.resolve()),
        "GPCORE_STAGING": str(staging),
        "GPCORE_JOBS": "1",
    }
    calls = [
        partial(execute, *pair, parameters, environment)
        for pair in zip(sources, targets, strict=True)
    ]
    with closing(in_parallel(calls, study.workspace.jobs)) as finished:
        for index, failure in finished:
            if failure:
                kept = out / "failed" / study.name / sources[index].name
                kept.parent.mkdir(parents=True, exist_ok=True)
                targets[index].replace(kept)
                raise RunError(f"{kept} failed with {failure}\nEarlier results are unchanged.")
            print(f"{study.name}: executed {sources[index].name}", flush=True)
