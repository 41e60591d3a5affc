PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# In this mode Hydra can find hydra_plugins/ from any folder.
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt \
	--config-settings editable_mode=compat --editable

.PHONY: run test lint benchmark gpu

run: $(VENV)/installed
	$(BIN)/python -m tasks.bass $(ARGS)

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -q $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: $(VENV)/installed-peers
	$(BIN)/python -m benchmarks.peers $(ARGS)

gpu: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.gpu $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
