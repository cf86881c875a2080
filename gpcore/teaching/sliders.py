"""A picture that sliders redraw."""

import inspect
import os
from collections.abc import Callable, Iterable
from typing import Any

from IPython.display import display


def explore(draw: Callable[..., Any], *data: Any, **choices: Iterable[Any]) -> None:
    """Show `draw(*data)`, with a slider over the `choices` for each named argument.

    The picture is an ordinary output, so it is still there in a saved notebook. A batch run
    leaves out the sliders, which need a kernel.
    """
    if os.environ.get("GPCORE_BATCH"):
        display(draw(*data))
        return
    import ipywidgets

    defaults = inspect.signature(draw).parameters
    sliders = {}
    for name, values in choices.items():
        options = sorted({*values, defaults[name].default})
        sliders[name] = ipywidgets.SelectionSlider(
            options=options, value=defaults[name].default, description=name, continuous_update=False
        )
    display(ipywidgets.HBox(list(sliders.values())))
    shown = display(draw(*data), display_id=True)

    def redraw(_: Any) -> None:
        shown.update(draw(*data, **{name: slider.value for name, slider in sliders.items()}))

    for slider in sliders.values():
        slider.observe(redraw, "value")
