"""Checking settings against their annotations, with messages that name the setting."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any, get_type_hints

import numpy as np
from pydantic import TypeAdapter, ValidationError

from gpcore.errors import InputError

annotations: Callable[[type], dict[str, Any]] = cache(partial(get_type_hints, include_extras=True))


@cache
def _adapter(kind: type, name: str) -> TypeAdapter[Any]:
    return TypeAdapter(annotations(kind)[name])


def checked(kind: type, values: Mapping[str, Any], from_text: bool = False) -> dict[str, Any]:
    """`values` as `kind` annotates them. With `from_text`, "1e-3" passes for a number."""
    valid = dict(values)
    for name in [name for name in values if name in annotations(kind)]:
        value = values[name]
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        try:
            valid[name] = _adapter(kind, name).validate_python(value, strict=not from_text)
        except ValidationError as error:
            reasons = dict.fromkeys(map(_reason, error.errors()))
            raise InputError(f"{name} cannot be {value!r}: {', or '.join(reasons)}.") from None
    return valid


def _reason(detail: Any) -> str:
    message = detail["msg"].removeprefix("Value error, ").rstrip(".")
    return message.replace("Input should", "it should").split(", unable to")[0]
