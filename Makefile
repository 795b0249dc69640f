PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint agents bench setup

demo: .venv/runs  ## Watch a team of scripted agents at work.
	@$(BIN)/threadpost demo

test: setup  ## Run the tests. Those that need the real agents are skipped until `make agents`.
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

lint: setup  ## Check style, types and the layers.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.venv/checked $(BIN)/lint-imports --no-cache

agents: setup  ## Install Node 22 and the four real agents into .agents/, for the tests (2.2 GB).
	tests/real_agents/install.sh

bench: setup  ## Install the peers into .peers/, and measure everything beside them.
	PYTHONPATH=tests $(BIN)/python benchmarks/run.py $(ARGS)

setup: .venv/develops

.venv/runs: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Threadpost needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	@echo "Installing Threadpost into .venv …"
	@$(PYTHON) -m venv .venv
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e .
	@touch $@

.venv/develops: .venv/runs
	@$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev]'
	@mkdir -p .venv/checked && ln -sfn ../.. .venv/checked/threadpost
	@touch $@
