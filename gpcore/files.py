"""Where gpcore keeps things, and how it writes a file without risking the one before."""

import os
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from gpcore.errors import InputError

PACKAGE = Path(__file__).parent
_PAUSES = (0.01, 0.05, 0.2, 0.7)  # seconds between attempts to move a file that is in use


def cache_folder() -> Path:
    return Path(os.environ.get("GPCORE_CACHE") or user_cache_path("gpcore"))


def bundled(*parts: str) -> Path:
    """A path under notebooks/, params/ or figures/, in a wheel or in a checkout."""
    inside = PACKAGE / "bundle"
    return (inside if inside.is_dir() else PACKAGE.parent).joinpath(*parts)


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Afterwards `path` holds either all of `content` or whatever it held before."""
    given = Path(path)
    target = given.resolve()
    draft = _hidden_beside(target)
    with _errors_naming(given), ExitStack() as cleanup:
        # A pipe or device must not be replaced. /dev/stdout resolves to a name that is no path.
        if given.exists() and not given.is_file():
            given.write_bytes(content)
            return
        cleanup.callback(_discard, draft)
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        move(draft, target)


def refuse_to_replace(
    path: Path, option: str, kind: str, is_kind: Callable[[bytes], object]
) -> None:
    """Check that a command may write this file: it is new, empty, or of the same `kind`.

    `is_kind` is given the start of the file that is there.
    """
    if path.is_dir():
        raise InputError(f"{option} {path} is a folder. Name a file.")
    if not path.exists() and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{option} {path} cannot be written: its folder is missing or read-only.")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(2**16)
        if start and not is_kind(start):
            raise InputError(
                f"{option} {path} would overwrite a file that is not {kind}. "
                "Name another file, or delete that one first."
            )


def replace_together(sources: Mapping[Path, Path], outdated: Iterable[Path] = ()) -> None:
    """Move each source onto its target and delete the `outdated` files, or else change nothing.

    `sources` maps a target to its source. The old files are renamed first, so that one that is
    open in a spreadsheet is found before any new file is in place. The error names that file.
    """
    backups = {old: _hidden_beside(old) for old in (*sources, *outdated) if old.is_file()}
    renames = [(old, old, backup) for old, backup in backups.items()]
    renames += [(target, source, target) for target, source in sources.items()]
    with ExitStack() as undo:
        for name, origin, destination in renames:
            with _errors_naming(name):
                destination.parent.mkdir(parents=True, exist_ok=True)
                move(origin, destination)
            undo.callback(move, destination, origin)
        undo.pop_all()
    for backup in backups.values():
        _discard(backup)


def move(source: Path, target: Path) -> None:
    """Rename a file, over `target` if there is one.

    Windows refuses while any program has either file open. A virus scanner, or another command
    that reads the same store, lets go within moments.
    """
    for pause in _PAUSES:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(pause)
    source.replace(target)


@contextmanager
def _errors_naming(path: Path) -> Iterator[None]:
    """An error names the file that the user knows, and not its hidden draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f".{uuid.uuid4().hex}.tmp")


def _discard(path: Path) -> None:
    with suppress(OSError):
        if os.name == "nt":  # which does not delete a read-only file
            path.chmod(0o600)
        path.unlink()
