PYTHON ?= python3
PORT ?= 9092
FAULTS ?= 210
BROKERS ?= 3
SEED ?= 1
BIN := .venv/bin

.PHONY: demo test lint chaos bench broker pins schemas runbooks

demo: .venv/installed  ## Monitor a generated fraud stream, with no broker
	@$(BIN)/streamdrift demo

test: .venv/installed  ## Run the tests; those that need Kafka also need Java and Maven
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile

lint: .venv/installed  ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: .venv/installed  ## Break copies, brokers and producers at random, and compare with a replay
	CI=true OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -s tests/kafka/test_chaos.py --faults $(FAULTS) --fault-seed $(SEED) \
		--brokers $(BROKERS)

bench: .venv/installed .venv/quix/installed  ## Measure speed and memory; BENCH="--help" lists parts and sizes
	$(BIN)/python -m benchmarks.speed $(BENCH)

broker:  ## Run a throwaway Apache Kafka in the foreground
	@exec $(PYTHON) scripts/broker.py $(PORT)

pins:  ## Bring requirements.txt in line with pyproject.toml; needs the .venv that the other targets make
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-annotate \
		--custom-compile-command "make pins" --output-file requirements.txt pyproject.toml

schemas: .venv/installed  ## Write the JSON Schemas in config/schemas from the code
	$(BIN)/python scripts/schemas.py

runbooks: .venv/installed  ## Write the page that alerts link to from docs/runbooks.md
	$(BIN)/python scripts/runbooks.py

.venv/installed: requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=python3.11")'
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@echo "Installing pinned packages into .venv" >&2
	@$(BIN)/pip install --quiet --disable-pip-version-check --requirement requirements.txt --editable .
	@touch $@

.venv/quix/installed: pyproject.toml | .venv/installed
	$(BIN)/python -m venv --without-pip .venv/quix
	$(BIN)/pip --python .venv/quix/bin/python install --quiet --disable-pip-version-check \
		$$($(BIN)/python -c 'import tomllib; print(*tomllib.load(open("$<", "rb"))["dependency-groups"]["bench"])')
	@touch $@
