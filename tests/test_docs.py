"""The manual's examples run, its links lead somewhere, and every public name has help."""

import doctest
import inspect
import re

import pytest

import gpcore
from gpcore.engine.operators import CODES
from gpcore.files import PACKAGE, bundled
from gpcore.study.base import study_names, study_type
from gpcore.study.regression import Comparison

PAGES = [PACKAGE.parent / "README.md", *sorted((PACKAGE.parent / "docs").glob("*.md"))]


def examples(page):
    return re.findall(
        r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPCORE_JOBS", "1")
    namespace = {"__name__": "__main__"}
    exec(compile("\n".join(examples(page)), page.name, "exec", dont_inherit=True), namespace)
    assert len(namespace) > 2


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).is_file()] == []


@pytest.mark.parametrize("word", ["cluster", "HPC"])
def test_the_sites_search_leads_to_the_page_on_batch_runs(word):
    """Sphinx ranks a page with the word in a heading above those with it only in their text."""
    heading = re.compile(rf"^#+ .*\b{word}", re.MULTILINE | re.IGNORECASE)
    assert [page.name for page in PAGES if heading.search(page.read_text("utf-8"))] == [
        "running.md"
    ]


def test_every_public_name_is_in_the_manual():
    manual = set(re.findall(r"\w+", " ".join(page.read_text(encoding="utf-8") for page in PAGES)))
    names = {*gpcore.__all__, *gpcore.blocks.__all__, *CODES}
    assert names - manual == set()


@pytest.mark.parametrize("study", study_names())
def test_every_parameter_of_a_study_is_explained_where_it_is_defined(study):
    """In a docstring's list of parameters, or by a comment at its line of the parameter file."""
    kind = study_type(study).parameter_type
    text = "\n".join(inspect.getdoc(item) or "" for item in (*kind.__mro__, gpcore.compare))
    listed = " ".join(re.findall(r"^([\w, ]+) : .*\n    \S", text, re.MULTILINE))
    file = bundled("params", f"{study}.yaml").read_text(encoding="utf-8")
    commented = re.findall(r"^(\w+):.* # ", file, re.MULTILINE)
    assert set(kind.names()) - {*re.findall(r"\w+", listed), *commented} == set()


WITH_EXAMPLES = [
    *(item for name in gpcore.__all__ if callable(item := getattr(gpcore, name))),
    *(gpcore.blocks.Generation, gpcore.datasets.load, Comparison),
]
WITH_EXAMPLES = [item for item in WITH_EXAMPLES if item.__module__ != "gpcore.errors"]
BLOCKS = [getattr(gpcore.blocks, name) for name in gpcore.blocks.__all__ if name.islower()]


@pytest.mark.parametrize("item", WITH_EXAMPLES + BLOCKS, ids=lambda item: item.__name__)
def test_help_describes_every_parameter(item):
    text, signature = inspect.getdoc(item), inspect.signature(item)
    section = re.search(r"Parameters\n-+\n(.*?)(\n\n|\Z)", text, re.DOTALL)[1]
    described = dict(re.findall(r"^\*?(\w+) : (.*)\n    \S", section, re.MULTILINE))
    named = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
    assert [p.name for p in named] == list(described)[: len(named)]
    for parameter in named:
        if isinstance(parameter.default, int | float | str):
            assert (
                described[parameter.name].replace('"', "").endswith(f"default={parameter.default}")
            )
    assert not re.search("Annotated|FieldInfo", str(signature))


@pytest.mark.parametrize("item", WITH_EXAMPLES, ids=lambda item: item.__name__)
def test_the_example_in_a_docstring_gives_what_it_shows(item, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPCORE_JOBS", "1")
    example = doctest.DocTestParser().get_doctest(
        inspect.getdoc(item), {}, item.__name__, None, None
    )
    failed, attempted = doctest.DocTestRunner().run(example)
    assert (failed, attempted > 1) == (0, True)
