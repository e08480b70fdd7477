PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
DEMO := .demo
BENCH := .bench
RECIPE := easyconfigs/e/expecttest/expecttest-0.3.0.eb

.PHONY: demo test test-fast lint bench clean

# eb refuses root unless told otherwise. The demo installs nowhere but in its own scratch folder.
demo: export EASYBUILD_ALLOW_USE_AS_ROOT_AND_ACCEPT_CONSEQUENCES := 1
# The modules tool that ebmend may install cannot run from a path with spaces. There, the user's own cache is used.
demo: export EBMEND_CACHE_DIR := $(if $(word 2,$(CURDIR)),,$(DEMO)/cache)
demo: export EBMEND_DATA_DIR := $(DEMO)/data
demo: export PATH := $(CURDIR)/$(BIN):$(PATH)
demo: $(VENV)/.ready
	$(BIN)/ebmend check $(RECIPE) --prefix $(DEMO) --verbose
	$(BIN)/ebmend build $(RECIPE) --prefix $(DEMO) --report-dir $(DEMO)/report -- --rebuild --installpath $(DEMO)
	@echo
	@sed '/^<details><summary>Environment/,$$d' $(DEMO)/report/report.md

test: $(VENV)/.ready
	$(BIN)/python -m pytest -n auto --dist loadfile $(ARGS)

test-fast: $(VENV)/.ready
	$(BIN)/python -m pytest -n auto --dist loadfile -m 'not (eb or slurm or browser or torch or slow)' $(ARGS)

lint: $(VENV)/.lint-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# PYTORCH names a tar.gz of PyTorch 2.6.0's sources. OLD_PYTORCH names that of 1.13.1.
# Without them, `check` and `port` are left out.
bench: $(BENCH)/.ready
	$(BIN)/python -m compileall -q tools
	$(BIN)/python benchmarks/speed.py --recipes $(BENCH)/easybuild/easyconfigs --pytorch '$(PYTORCH)' \
		--old-pytorch '$(OLD_PYTORCH)' $(ARGS)
	$(if $(ARGS),,$(BIN)/python benchmarks/growth.py)

clean:
	rm -rf $(VENV) $(DEMO) $(BENCH) build dist tools/*.egg-info

$(VENV)/.ready: setup.cfg pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "ebmend needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[modules,test]'
	$(BIN)/python -m compileall -q tools
	@touch $@

$(VENV)/.lint-ready: $(VENV)/.ready
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

# The recipes stay out of the environment, where eb would put them on every robot path.
$(BENCH)/.ready: $(VENV)/.ready
	$(BIN)/python -m pip install --quiet --no-deps --upgrade --target $(BENCH) easybuild-easyconfigs==5.4.1
	@touch $@
