PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
# In this mode Hydra can find hydra_plugins/ from any folder.
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt \
	--config-settings editable_mode=compat --editable

.PHONY: run test lint docs wheel benchmark gpu bass-models drum-models

run: $(VENV)/installed
	$(BIN)/python -m tasks.bass $(ARGS)

# Threads that spin while they wait would starve the other process.
test: $(VENV)/installed-dev
	OMP_WAIT_POLICY=PASSIVE OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/python -m pytest -q -n 2 --dist loadfile $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/installed-dev
	$(BIN)/python docs/stage.py
	$(BIN)/zensical build --clean --strict

wheel: $(VENV)/installed-dev
	bash .ci/wheel $(abspath $(BIN))/python

benchmark: $(VENV)/installed-peers
	$(BIN)/python -m benchmarks.peers $(ARGS)

gpu: $(VENV)/installed-dev
	$(BIN)/python -m benchmarks.gpu $(ARGS)

# SONGS and HELD_OUT are folders of the songs that tasks/bass/models/README.md names.
bass-models: $(VENV)/installed
	for model in accompanist causal; do \
		$(BIN)/python -m tasks.bass experiment=shipped_$$model "data.train='$(SONGS)'" \
			"data.test='$(HELD_OUT)'" hydra.run.dir=outputs/shipped/$$model && \
		cp outputs/shipped/$$model/model.safetensors tasks/bass/models/$$model.safetensors || exit; \
	done

# SAMPLES is a manifest of the one-shots that tasks/drums/models/README.md names.
drum-models: $(VENV)/installed
	test -e outputs/collection/manifest.csv || \
		$(BIN)/python -m tasks.drums.collection "$(SAMPLES)" -o outputs/collection
	$(BIN)/python -m tasks.drums experiment=shipped_classifier data.train=outputs/collection/manifest.csv \
		hydra.run.dir=outputs/shipped/classifier
	test -f outputs/kits/kits.csv || \
		$(BIN)/python -m benchmarks.drums.debian_kits /usr/share outputs/kits
	$(BIN)/python -m tasks.drums experiment=shipped_transcriber data.oneshots=outputs/kits/kits.csv \
		"data.patterns='$(SONGS)'" hydra.run.dir=outputs/shipped/transcriber
	for model in classifier transcriber; do \
		cp outputs/shipped/$$model/model.safetensors tasks/drums/models/$$model.safetensors; \
	done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

# openreservoircomputing declares Python below 3.14, but runs on it.
$(VENV)/installed-peers: INSTALL := $(subst --editable,--ignore-requires-python --editable,$(INSTALL))

$(VENV)/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
