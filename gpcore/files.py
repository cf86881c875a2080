"""Where gpcore keeps things, and how it writes a file without risking the one before."""

import os
import uuid
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).parent


def cache_folder() -> Path:
    return Path(os.environ.get("GPCORE_CACHE") or user_cache_path("gpcore"))


def bundled(*parts: str) -> Path:
    """A path under notebooks/, params/ or figures/, in a wheel or in a checkout."""
    inside = PACKAGE / "bundle"
    return (inside if inside.is_dir() else PACKAGE.parent).joinpath(*parts)


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    """Afterwards `path` holds either all of `content` or whatever it held before."""
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        if target.exists() and not target.is_file():  # a pipe or device must not be replaced
            target.write_bytes(content)
            return
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        if draft.exists():
            draft.unlink()
