"""Sphinx's settings for `make site`. The pages are the README, the notebooks and docs/."""

from pathlib import Path
from typing import Any

project = html_title = "gpcore"
extensions = ["myst_nb", "sphinx-mathjax-offline", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "README"
include_patterns = ["README.md", "docs/*.md", "notebooks/**.ipynb"]
exclude_patterns = ["**/.ipynb_checkpoints", "**/results"]

nb_execution_mode = "off"  # the notebooks are committed with their outputs
nb_render_markdown_format = "myst"
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
smartquotes = False  # it would turn --option into a dash

autodoc_typehints = "none"  # the docstrings give the types
napoleon_use_ivar = True

html_theme = "furo"
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]

_ROOT = Path(__file__).parent.parent
_SECTIONS = {
    "": "notebooks/*",
    "The alignment paper": "notebooks/alignment/*",
    "The similarity paper": "notebooks/similarity/*",
    "Beyond the papers": "notebooks/beyond/*",
    "SRBench": "notebooks/srbench/*",
    "Lessons": "notebooks/tutorials/*",
    "Manual": "docs/*",
}


def _add_navigation(_: Any, page: str, source: list[str]) -> None:
    """The README becomes the front page, without Sphinx's syntax showing on a code host."""
    for caption, pattern in _SECTIONS.items() if page == root_doc else ():
        if any(path.suffix in (".md", ".ipynb") for path in _ROOT.glob(pattern)):
            options = ":hidden:\n:glob:\n" + f":caption: {caption}\n" * bool(caption)
            source[0] += f"\n```{{toctree}}\n{options}\n{pattern}\n```\n"


def _add_index(app: Any, error: Exception | None) -> None:
    if error is None:
        Path(app.outdir, "index.html").write_bytes(Path(app.outdir, "README.html").read_bytes())


def setup(app: Any) -> None:
    app.connect("source-read", _add_navigation)
    app.connect("build-finished", _add_index)
