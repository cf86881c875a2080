"""Using one notebook's cells in another, so that an analysis is written once and stays in sight."""

import json
from pathlib import Path
from types import ModuleType

from gpcore.errors import InputError
from gpcore.files import bundled

TAG = "lent"


class Borrowed(ModuleType):
    """What the cells define. As a cell's result, it shows their code."""

    _source: str

    def _repr_markdown_(self) -> str:
        return f"The code of `{self.__name__}`:\n\n```python\n{self._source}\n```"

    def __repr__(self) -> str:
        return f"<the lent cells of {self.__name__}>"


def borrow(notebook: str) -> Borrowed:
    """Run the cells tagged `lent` of a notebook, by its path under notebooks/ or from here."""
    ours = bundled("notebooks", notebook)
    # nbformat would take over a second to import, in every notebook that borrows.
    cells = json.loads((ours if ours.is_file() else Path(notebook)).read_bytes())["cells"]
    lent = ["".join(cell["source"]) for cell in cells if TAG in cell["metadata"].get("tags", [])]
    if not lent:
        raise InputError(f"{notebook} has no cell with the tag {TAG!r}.")
    borrowed = Borrowed(notebook)
    borrowed._source = "\n\n\n".join(lent)
    exec(compile(borrowed._source, notebook, "exec"), vars(borrowed))
    return borrowed
