PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test lint bench

run: $(READY)
	$(BIN)/mabcss run $(ARGS)

test: $(READY)-dev
	$(BIN)/pytest $(ARGS)

lint: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)-dev
	$(BIN)/python -m benchmarks.channelizer
	$(BIN)/python -m benchmarks.whole_run
	$(BIN)/python -m benchmarks.decisions
	$(BIN)/python -m benchmarks.outputs
	$(BIN)/python -m benchmarks.report
	$(BIN)/python -m benchmarks.reproduce
	$(BIN)/python -m benchmarks.files

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e .
	touch $@

$(READY)-dev: $(READY)
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@
