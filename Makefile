PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
BIN = $(VENV)/bin
PYTEST = $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal
INSTALLED = $(VENV)/installed-$(EXTRAS)

.PHONY: install quickstart test test-faults lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[$(EXTRAS)]"
	touch $@

quickstart: install
	$(BIN)/python -m harness.sweep sweeps/quickstart.yaml

test: install
	$(PYTEST) -m "not faults"

test-faults: install
	$(PYTEST) -m faults

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
