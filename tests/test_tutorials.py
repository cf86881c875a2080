"""Every lesson runs with its solutions, and shows none of them without."""

import ast
import re

import pandas as pd
import pytest
from IPython.display import Markdown

from gpcore.files import PACKAGE
from gpcore.teaching import explore
from gpcore.teaching.course import lessons
from gpcore.teaching.picker import pick

COURSE = lessons()
each_lesson = pytest.mark.parametrize("lesson", COURSE, ids=lambda lesson: lesson.name)

# Fewer runs, where the repeats are most of a lesson's time.
SMALLER = {
    "01b_selection": {"), X, y),": "), X, y, runs=1),", "runs=15": "runs=5"},
    "01c_crossover_and_mutation": {"(make, X, y)": "(make, X, y, runs=1)"},
    "01d_the_loop": {"random_trees(150": "random_trees(30"},
    "01e_bloat": {"runs=9": "runs=2"},
    "03_nested_tournament": {"range(7)": "range(2)"},
    "07_fair_comparison": {'["ppb"],': '["ppb"], runs=4,', "=240": "=36", "(12, 20)": "(12, 3)"},
    "08_your_own_method": {"runs=30": "runs=3"},
}


def value_of(source, namespace):
    """Run a cell, and return what Jupyter would show below it."""
    *body, last = ast.parse(source).body
    exec(compile(ast.Module(body, []), "cell", "exec"), namespace)
    if isinstance(last, ast.Expr):
        return eval(compile(ast.Expression(last.value), "cell", "eval"), namespace)
    return exec(compile(ast.Module([last], []), "cell", "exec"), namespace)


@each_lesson
def test_a_lesson_runs_with_its_solutions(lesson, tmp_path, monkeypatch, capsys, recwarn):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPCORE_BATCH", "1")
    shown = []
    monkeypatch.setattr("IPython.display.display", shown.append)
    for module in "exercises", "shapes", "picker":
        monkeypatch.setattr(f"gpcore.teaching.{module}.display", shown.append)
    namespace = {"__name__": "__main__"}
    cells = [cell.source for cell in lesson.teachers_copy().cells if cell.cell_type == "code"]
    for large, small in SMALLER.get(lesson.name, {}).items():
        assert any(large in cell for cell in cells)
        cells = [cell.replace(large, small) for cell in cells]
    for cell in cells:
        shown.append(value_of(cell, namespace))
    said = [item.data for item in shown if isinstance(item, Markdown)]
    assert sum(text.startswith("**Correct**") for text in said) == len(lesson.exercises) >= 2
    assert [text for text in said if "waits for" in text] == []
    assert capsys.readouterr().out == ""
    assert [str(w.message) for w in recwarn if issubclass(w.category, UserWarning)] == []


@each_lesson
def test_a_committed_lesson_was_run_with_no_exercise_done(lesson):
    cells = [cell for cell in lesson.notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert all(cell.execution_count for cell in cells)
    assert {output.output_type for output in outputs} <= {"display_data", "execute_result"}
    assert any("image/png" in output.data for output in outputs)
    said = [output.data.get("text/markdown", "") for output in outputs]
    assert sum(text.startswith("*No answer yet") for text in said) == len(lesson.exercises)


def test_no_lesson_shows_a_line_of_any_solution():
    code = "\n".join(code for lesson in COURSE for code, _ in lesson.solutions().values())
    lines = {line.strip().removeprefix("return ") for line in code.splitlines()}
    telling = {line for line in lines if len(line) > 20 and not line.startswith("def ")}
    # The lesson on the loop has to show how its toolbox is called.
    telling -= {
        "errors = np.array([toolbox.error(tree) for tree in trees])",
        "parent = toolbox.select(trees, errors, rng)",
    }
    assert len(telling) > 60
    for lesson in COURSE:
        text = "\n".join(cell.source + str(cell.get("outputs")) for cell in lesson.notebook.cells)
        assert [line for line in telling if line in text] == []


def test_ordinary_gp_comes_before_alignment_and_the_law_is_lesson_9():
    numbers = [re.match(r"Lesson (\w+):", lesson.title)[1] for lesson in COURSE]
    assert numbers == ["1", "1a", "1b", "1c", "1d", "1e", *"23456789"]
    assert numbers == [lesson.name.split("_")[0].lstrip("0") for lesson in COURSE]
    assert COURSE[-1].title == "Lesson 9: finding a law"


@each_lesson
def test_the_teachers_page_covers_the_lesson(lesson):
    page = (PACKAGE.parent / "docs" / "teaching.md").read_text(encoding="utf-8")
    (row,) = [line for line in page.splitlines() if f"{lesson.name}.ipynb" in line]
    assert re.findall(r"`(\w+)`:", row) == lesson.exercises


@each_lesson
def test_a_lesson_ends_with_further_reading(lesson):
    assert lesson.notebook.cells[-1].source.startswith("## Further reading")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("01b_selection", "values of ε are"),
        ("02_error_space", "**median** of the rows' ratios"),
        ("07_fair_comparison", "signed-rank test"),
        ("07_fair_comparison", "tests(paired=True)"),
    ],
)
def test_a_lesson_names_the_rule_that_its_results_rest_on(name, words):
    (lesson,) = (lesson for lesson in COURSE if lesson.name == name)
    assert any(words in cell.source for cell in lesson.notebook.cells)


def test_each_point_of_the_picker_has_its_own_formula_as_text(monkeypatch):
    shown = []
    monkeypatch.setattr("gpcore.teaching.picker.display", shown.append)
    front = pd.DataFrame({"size": [9, 9], "score": [0.9, 0.9], "formula": ["a", "`<b>` * c"]})
    page = pick(front.assign(energy=1e-9, energy_source="estimated")).data
    assert len(shown) == 1 and "style" not in page
    assert re.findall(r"<b>(\d)\.</b>.*?<code>(.*?)</code>", page) == [
        ("1", "a"),
        ("2", "`&lt;b&gt;` * c"),
    ]


def test_a_slider_redraws_the_picture(monkeypatch):
    monkeypatch.delenv("GPCORE_BATCH", raising=False)
    drawn, shown = [], []

    def draw(data, turn=5):
        drawn.append((data, turn))

    class Handle:
        update = shown.append

    monkeypatch.setattr("gpcore.teaching.shapes.display", lambda x, **_: shown.append(x) or Handle)
    explore(draw, "front", turn=[0, 10])
    shown[0].children[0].value = 10
    assert drawn == [("front", 5), ("front", 10)]
    assert len(shown) == 3  # the slider, the picture and its replacement
