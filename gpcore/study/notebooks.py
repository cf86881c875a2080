"""Running notebooks: a whole one through papermill, or the shared cells of one in another."""

import json
import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from gpcore.errors import InputError
from gpcore.files import bundled


class SharedCells(ModuleType):
    """The names that a notebook's shared cells define. As a cell's result, it shows their code."""

    _source: str

    def _repr_markdown_(self) -> str:
        return f"The code of `{self.__name__}`:\n\n```python\n{self._source}\n```"

    def __repr__(self) -> str:
        return f"<the shared cells of {self.__name__}>"


def run_tagged_cells(notebook: str) -> SharedCells:
    """Run the cells tagged `shared` of a notebook, by its path under notebooks/ or from here.

    An analysis that several notebooks need is then written once, where a reader sees it.
    """
    ours = bundled("notebooks", notebook)
    cells = json.loads((ours if ours.is_file() else Path(notebook)).read_bytes())["cells"]
    tagged = [cell for cell in cells if "shared" in cell["metadata"].get("tags", [])]
    if not tagged:
        raise InputError(f"{notebook} has no cell with the tag 'shared'.")
    module = SharedCells(notebook)
    module._source = "\n\n\n".join("".join(cell["source"]) for cell in tagged)
    exec(compile(module._source, notebook, "exec"), vars(module))
    return module


def execute(
    source: Path,
    target: Path,
    parameters: Mapping[str, Any],
    environment: Mapping[str, str],
    folder: Path | None = None,
) -> str | None:
    """Write the executed notebook to `target`. Returns what went wrong, if a cell failed.

    `folder` is the kernel's working folder.
    """
    import nbformat  # these two are slow to import, and `run_tagged_cells` needs neither
    import papermill

    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        nbformat.read(source, as_version=4)
    except (ValueError, nbformat.ValidationError):
        return "a file that is no notebook. A merge conflict may have damaged it."
    with _own_kernel({"GPCORE_BATCH": "1", **environment}):
        try:
            papermill.execute_notebook(
                _with_braces_escaped(source),
                _with_braces_escaped(target),
                json.loads(json.dumps(parameters, default=str)),  # it would pass a tuple as text
                cwd=folder,
                kernel_name="python3",
                progress_bar=False,
                request_save_on_cell_execute=False,
                start_timeout=300,
            )
        except papermill.PapermillExecutionError:
            pass  # the notebook tells more
        except RuntimeError as error:
            return f"{error}. A cell may have called exit(), or run out of memory."
    notebook = nbformat.read(target, as_version=4)
    if failure := _failure(notebook):
        return failure
    nbformat.write(_tidied(notebook), target)
    return None


def _failure(notebook: Any) -> str | None:
    """Why a notebook stopped before its end. papermill takes `sys.exit()` for a success."""
    for cell in notebook.cells:
        if cell.metadata.get("papermill", {}).get("exception"):
            for output in cell.outputs:
                if output.output_type == "error" and output.ename == "SystemExit":
                    return f"sys.exit({output.evalue}), which stopped it early."
                if output.output_type == "error":
                    return f"{output.ename}: {output.evalue}"
            # IPython only prints its own errors, such as that of a mistyped magic.
            printed = (output.text for output in cell.outputs if output.get("name") == "stderr")
            return "".join(printed).strip() or "an error that left no message."
    return None


def _with_braces_escaped(path: Path) -> str:
    """papermill reads `{a}` in a path as a parameter to fill in."""
    return str(path.absolute()).replace("{", "{{").replace("}", "}}")


def _tidied(notebook: Any) -> Any:
    """Without timestamps or paths, a notebook changes only when its results do."""
    notebook.metadata.pop("papermill", None)
    for position, cell in enumerate(notebook.cells):
        cell.id = f"cell-{position}"
        for key in ("papermill", "execution"):
            cell.metadata.pop(key, None)
        if cell.metadata.get("tags") == []:
            del cell.metadata["tags"]
    return notebook


@contextmanager
def _own_kernel(environment: Mapping[str, str]) -> Iterator[None]:
    """The user's own `python3` kernel may belong to another environment, so ours goes first."""
    launch = [sys.executable, "-m", "ipykernel_launcher", "--log-level=CRITICAL"]
    launch += ["--ext=gpcore.study.processes", "--HistoryManager.enabled=False"]
    spec = {
        "argv": [*launch, "-f", "{connection_file}"],
        "display_name": "Python 3",
        "language": "python",
        "env": {name: value.replace("$", "$$") for name, value in environment.items()},
    }
    before = os.environ.get("JUPYTER_PATH", "")
    with tempfile.TemporaryDirectory() as folder:
        (home := Path(folder, "kernels", "python3")).mkdir(parents=True)
        (home / "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
        os.environ["JUPYTER_PATH"] = folder + os.pathsep + before
        try:
            yield
        finally:
            os.environ["JUPYTER_PATH"] = before
