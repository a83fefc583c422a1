# Each target sets up what it needs in .venv. PYTHON must be 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tests start many processes, each of which would otherwise parse all its modules again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run app test quick lint types pytest bench clean

run: $(VENV)/.core
	$(BIN)/abm-bandits run hawker

app: $(VENV)/.app
	$(BIN)/abm-bandits serve

test: lint
	@$(MAKE) --no-print-directory -j 2 types pytest

quick: lint
	@$(MAKE) --no-print-directory pytest TESTS="-m quick"

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports

types: $(VENV)/.dev
	$(BIN)/mypy

pytest: $(VENV)/.dev
	$(BIN)/pytest -n auto --dist loadfile --no-loadscope-reorder $(TESTS)

bench: $(VENV)/.bench
	$(BIN)/python benchmarks/run.py

clean:
	find abm_bandits -name '*.nb[ci]' -delete
	rm -rf $(VENV) build dist *.egg-info

EXTRAS_app := [app]
EXTRAS_dev := [app,dask,dev,geo,rl]
EXTRAS_bench := [bench]

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.%: setup.cfg pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".$(EXTRAS_$*)"
	touch $@
