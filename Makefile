PYTHON ?= python3
STACK ?= tf2.18
BIN := .venv/bin

.PHONY: demo test test-unit test-full test-gpu lint

demo: $(BIN)/.installed
	$(BIN)/envmatrix bisect --from tf2.9 --to tf2.14

test: lint
	$(BIN)/pytest -n 2 --dist loadgroup

test-unit: $(BIN)/.installed
	$(BIN)/pytest -n 2 tests/unit

test-full: lint
	$(BIN)/pytest -n 2 --dist loadgroup -m ""

test-gpu: $(BIN)/.installed
	$(BIN)/envmatrix selftest $(STACK) --device gpu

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
