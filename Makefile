PYTHON ?= python3
BIN := .venv/bin
OUT ?= results
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock

.PHONY: reproduce test lint publish benchmark wheel lock lab site

reproduce: .venv/.test  ## Rerun both papers. ARGS="alignment --quick" goes to `gpcore reproduce`.
	$(BIN)/gpcore reproduce --out $(OUT) $(ARGS)

test: .venv/.test
	$(BIN)/pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

publish: .venv/.test  ## Copy results made at the papers' scale over notebooks/ and figures/.
	$(BIN)/python scripts/publish.py $(OUT)

benchmark: .venv/.bench
	$(BIN)/python benchmarks/run.py $(ARGS)

wheel: .venv/.test  ## Build the wheel, and run it in a clean environment outside the checkout.
	$(BIN)/python scripts/check_wheel.py

lab: .venv/.test  ## Open JupyterLab at the start page.
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter-lab --ServerApp.root_dir=. \
		--LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb $(ARGS)

site: .venv/.site  ## Build site/ from the committed notebooks and the docs. Open site/index.html.
	rm -rf .site_cache
	$(BIN)/sphinx-build --quiet --conf-dir docs --doctree-dir .site_cache/trees . .site_cache/html $(ARGS)
	rm -rf site && mv .site_cache/html site && rm -rf .site_cache

lock: .venv/.test
	$(INSTALL) uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "gpcore needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

# .venv/.NAME records that gpcore is installed with its extra NAME.
.venv/.%: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing gpcore[$*] into .venv ..."
	$(INSTALL) --editable '.[$*]'
	@touch $@
