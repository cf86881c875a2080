"""What `help` and Jupyter's Shift-Tab show for a class whose settings are dataclass fields."""

import inspect
import re
from typing import Any

_PARAMETERS = re.compile(r"^Parameters\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", re.DOTALL | re.MULTILINE)
_ATTRIBUTES = re.compile(r"^Attributes\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"^(\w+) : .*\n(?:    .*\n)*", re.MULTILINE)


def hide_annotations(cls: Any, last: tuple[str, ...] = ()) -> None:
    """Give `cls` a signature of names and defaults, with the keywords in `last` at its end.

    The annotations hold the checks on each value, which read as noise in a signature.
    """
    found = inspect.signature(cls.__init__).parameters.values()
    bare = [parameter.replace(annotation=parameter.empty) for parameter in found]
    cls.__init__.__signature__ = inspect.Signature(sorted(bare, key=lambda p: p.name in last))


def inherit_documentation(cls: type) -> None:
    """Add the parameters and attributes that its bases describe to a NumPy-style docstring.

    So each setting is described once, in the class that defines it.
    """
    texts = [inspect.cleandoc(base.__doc__ or "") + "\n" for base in reversed(cls.__mro__)]
    summary, heading, examples = texts[-1].partition("\nExamples\n--------\n")
    parameters, attributes = (
        {entry[1]: entry[0] for text in texts for entry in _entries(section, text)}
        for section in (_PARAMETERS, _ATTRIBUTES)
    )
    described = [parameters.get(name, "") for name in inspect.signature(cls).parameters]
    cls.__doc__ = (
        f"{_ATTRIBUTES.sub('', _PARAMETERS.sub('', summary)).rstrip()}\n\n"
        f"Parameters\n----------\n{''.join(described)}\n"
        f"Attributes\n----------\n{''.join(attributes.values())}{heading}{examples}"
    )


def _entries(section: re.Pattern[str], text: str) -> list[re.Match[str]]:
    found = section.search(text)
    return list(_ENTRY.finditer(found[1])) if found else []
