PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt
PYTEST := $(BIN)/pytest -n 3 --dist worksteal
BIOME := npx --yes @biomejs/biome@2.6.13

.PHONY: demo test torture lint agents frameworks bench setup

demo: $(VENV)/runs  ## Watch a team of scripted agents at work.
	@$(BIN)/threadpost demo

test: setup  ## Run the tests. Those that need the real agents are skipped until `make agents`.
	$(PYTEST) $(ARGS)

torture: setup  ## Run the tests of the promises at full length, in about 35 minutes.
	THREADPOST_TEST_LONG=1 $(PYTEST) tests/promises tests/test_supervision.py $(ARGS)
	$(PYTEST) tests/testkit/test_workload.py --sim-seeds 5000

lint: setup  ## Check style, types and the layers. It needs Node 26.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=$(VENV)/checked $(BIN)/lint-imports --no-cache --no-logo
	$(BIOME) ci --error-on-warnings

agents: setup  ## Install Node 26 and the four real agents into .agents/, for the tests (2.2 GB).
	tests/real_agents/install.sh

frameworks: setup  ## Install pydantic-ai, openai-agents and LangGraph, and run their examples.
	$(PIP) -r examples/frameworks/requirements.txt
	$(BIN)/pytest examples/frameworks/test_*.py

bench: agents  ## Install the peers into .peers/, and measure everything beside them.
	PYTHONPATH=tests $(BIN)/python benchmarks/run.py $(ARGS)

setup: $(VENV)/develops

$(VENV)/runs: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "Threadpost needs Python 3.15 or newer. Try: make PYTHON=python3.15")'
	@echo "Installing Threadpost into $(VENV) …"
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) -e .
	@touch $@

$(VENV)/develops: $(VENV)/runs
	@$(PIP) -e '.[dev]'
	@mkdir -p $(VENV)/checked && ln -sfn "$(CURDIR)" $(VENV)/checked/threadpost
	@touch $@
