"""Every lesson runs, and its exercises accept their worked solutions."""

import re

import nbformat
import pytest

from gpcore.files import bundled
from gpcore.study.notebooks import execute
from gpcore.teaching import check, explore

LESSONS = sorted(bundled("notebooks", "tutorials").glob("*.ipynb"))


def exercises(notebook):
    return [
        i for i, cell in enumerate(notebook.cells) if "exercise" in cell.metadata.get("tags", [])
    ]


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_a_lesson_runs_with_its_solutions(path, tmp_path):
    notebook, solved = nbformat.read(path, 4), tmp_path / path.name
    assert any("image/png" in output.get("data", {}) for output in outputs(notebook))
    places = exercises(notebook)
    assert places
    for i in places:
        solution = re.search(r"```python\n(.*?)```", notebook.cells[i + 1].source, re.DOTALL)[1]
        notebook.cells[i].source = solution + notebook.cells[i].source.splitlines()[-1]
    nbformat.write(notebook, solved)
    assert execute(solved, solved, {}, {"GPCORE_OUT": str(tmp_path)}) is None
    notebook = nbformat.read(solved, 4)
    assert [output.text for output in outputs(notebook) if output.output_type == "stream"] == []
    for i in places:
        assert notebook.cells[i].outputs[0].data["text/markdown"].startswith("**Correct**")


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        (lambda before, after: ..., "No answer yet"),
        (lambda before, after: after - before, "gave -850, but should give 150"),
        (lambda before, after: [150], "should give 150"),
        (lambda before, after: "many", "gave many"),
        (lambda before, after: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_wrong_answer_is_told_why(body, verdict):
    def consumed(before, after, limit):
        return body(before, after)

    assert verdict in check(consumed).data


def test_a_slider_redraws_the_picture(monkeypatch):
    monkeypatch.delenv("GPCORE_BATCH", raising=False)
    drawn, shown = [], []

    def draw(data, turn=5):
        drawn.append((data, turn))

    class Handle:
        update = shown.append

    monkeypatch.setattr("gpcore.teaching.sliders.display", lambda x, **_: shown.append(x) or Handle)
    explore(draw, "front", turn=[0, 10])
    shown[0].children[0].value = 10
    assert drawn == [("front", 5), ("front", 10)]
    assert len(shown) == 3  # the slider, the picture and its replacement
