PYTHON ?= python3
BIN := .venv/bin
INSTALL ?= $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint

demo: .venv/.core
	$(BIN)/python examples/demo.py

test: .venv/.dev
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) --constraint constraints.txt --editable '.[dev]'
	touch $@ .venv/.core
