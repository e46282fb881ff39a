PYTHON ?= python3
PORT ?= 9092
FAULTS ?= 210
BROKERS ?= 3
SEED ?= 1
BIN := .venv/bin
# What `make bench` measures against. Each needs other versions of some packages, and so has a venv of its own.
RELEASE := 5c92eb1
QUIX := 3.28.1
PATHWAY := 0.33
CONTENDERS := .venv/release/installed-$(RELEASE) .venv/quix/installed-$(QUIX) .venv/pathway/installed-$(PATHWAY)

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

bench: .venv/installed $(CONTENDERS)  ## Measure speed and memory; BENCH="--help" lists parts and sizes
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

define install_apart
	$(BIN)/python -m venv --clear --without-pip $(@D)
	$(BIN)/pip --python $(@D)/bin/python install --quiet --disable-pip-version-check $(1)
	@touch $@
endef

.venv/release/installed-$(RELEASE): | .venv/installed
	mkdir -p .venv/release-source
	git archive $(RELEASE) | tar -xC .venv/release-source
	$(call install_apart,--requirement .venv/release-source/requirements.txt .venv/release-source)
	@rm -r .venv/release-source

.venv/quix/installed-$(QUIX): | .venv/installed
	$(call install_apart,quixstreams==$(QUIX))

.venv/pathway/installed-$(PATHWAY): | .venv/installed
	$(call install_apart,'pathway==$(PATHWAY).*' 'opentelemetry-sdk==1.38.*')
