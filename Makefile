PYTHON ?= python3
VENV ?= .venv
EXTRAS ?= dev
BIN = $(VENV)/bin
PYTEST = $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4
INSTALLED = $(VENV)/installed-$(EXTRAS)

.PHONY: install quickstart test test-clip test-faults test-wheel lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --editable ".[$(EXTRAS)]"
	touch $@

quickstart: install
	$(BIN)/landa sweep sweeps/quickstart.yaml

test: install
	$(PYTEST) --dist loadfile -m "not faults and not clip"

test-clip: install
	$(BIN)/python -m pytest -m clip tests/embeddings/test_real_clip.py

test-faults: install
	$(PYTEST) --dist worksteal -m faults

test-wheel:
	PYTHON=$(PYTHON) scripts/check_wheel.sh

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
