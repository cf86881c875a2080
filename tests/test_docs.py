"""The manual's examples run, its links lead somewhere, and it names every setting."""

import re

import pytest

import gpcore
from gpcore.files import PACKAGE
from gpcore.study.base import STUDIES, study_type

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


def test_every_public_name_and_setting_is_in_the_manual():
    manual = set(re.findall(r"\w+", " ".join(page.read_text(encoding="utf-8") for page in PAGES)))
    names = {*gpcore.__all__, *gpcore.blocks.__all__}
    for public in (getattr(gpcore, name) for name in gpcore.__all__):
        names |= set(public().get_params()) if hasattr(public, "get_params") else set()
    names |= {name for study in STUDIES for name in study_type(study).parameter_type.names()}
    assert names - manual == set()
