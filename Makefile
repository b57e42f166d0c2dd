PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-full lint

demo: $(BIN)/.installed
	$(BIN)/envmatrix bisect --from tf2.9 --to tf2.14

test: lint
	$(BIN)/pytest -n 2 --dist loadgroup

test-full: lint
	$(BIN)/pytest -m ""

lint: $(BIN)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q envmatrix
	touch $@
