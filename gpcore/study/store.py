"""Finished runs on disk, a file each. gzip's checksum exposes one that is cut short or corrupt."""

import gzip
import json
import zlib
from pathlib import Path

from gpcore.errors import RunError
from gpcore.files import write_atomically
from gpcore.study.task import Result, Task

FORMAT = 1


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, task: Task) -> Path:
        return self.folder / f"{task.key}.json.gz"

    def get(self, task: Task) -> Result | None:
        """The task's result, or None if it must be computed."""
        try:
            stored = json.loads(gzip.decompress(self.path(task).read_bytes()))
            whole = stored["format"] == FORMAT and stored["key"] == task.key
            return stored["result"] if whole else None
        except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError):
            return None

    def put(self, task: Task, result: Result) -> Result:
        """Store a result, and return it as it will read from now on."""
        record = {
            "format": FORMAT,
            "key": task.key,
            "labels": dict(task.labels),
            "task": json.loads(task.description),
            "result": result,
        }
        text = json.dumps(record, default=lambda value: value.tolist())
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path(task), gzip.compress(text.encode(), 3, mtime=0))
        except OSError as error:
            raise RunError(
                f"A run cannot be stored in {self.folder}: {error.strerror}. The runs already "
                "there are whole, and the same command will carry on from them."
            ) from None
        return json.loads(text)["result"]
