PYTHON ?= python3
BIN := .venv/bin

# Many images set this. Every process that a test starts would then compile the package anew.
unexport PYTHONDONTWRITEBYTECODE
# The workers fill the cores. Further threads for these small matrices only take their time.
test: export OMP_NUM_THREADS := 1
test: export OPENBLAS_NUM_THREADS := 1

.PHONY: demo test lint

demo: .venv/.installed
	$(BIN)/cutline demo

# A third worker uses the time that the others spend waiting for servers.
test: .venv/.installed-dev
	$(BIN)/pytest -n 3 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/.installed
