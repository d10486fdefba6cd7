PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: run test lint bench figures

run: $(READY)
	$(BIN)/mabcss run $(ARGS)

test: $(READY)-dev
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: $(READY)-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)-dev
	$(BIN)/python -m benchmarks.speed $(ARGS)

figures: $(READY)-dev
	$(BIN)/python -m benchmarks.headline
	$(BIN)/python -m benchmarks.decisions
	$(BIN)/python -m benchmarks.faint
	$(BIN)/python -m benchmarks.forecast
	$(BIN)/python -m benchmarks.month
	$(BIN)/python -m benchmarks.safety --out build/safety

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -e '.[fftw]'
	touch $@

$(READY)-dev: $(READY)
	$(BIN)/pip install --quiet -e '.[dev]'
	touch $@
