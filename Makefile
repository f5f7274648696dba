PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/python -m pytest
PROJECT := pyproject.toml setup.py constraints.txt

.PHONY: demo test test-lowest test-slow test-browser test-clusters lint benchmark benchmark-memory clean

demo: .venv/.installed
	$(BIN)/clipshard demo

test: .venv/.installed
	$(PYTEST) --numprocesses auto --maxprocesses 4

test-lowest: .cache/lowest/.installed
	.cache/lowest/bin/python -m pytest --numprocesses auto --maxprocesses 4

test-slow: .venv/.installed
	$(PYTEST) --numprocesses 2 -m slow

test-browser: .venv/.installed-browser
	$(PYTEST) -m browser

test-clusters: .venv/.installed-aws .venv/.installed-gcp
	$(PYTEST) -m cluster

# mypy cannot follow setup.py's mapping of folders, so it is shown the package as links.
lint: .venv/.installed-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	rm -rf .cache/mypy-root && mkdir -p .cache/mypy-root/clipshard
	cd .cache/mypy-root/clipshard && ln -s ../../../src/clipshard/* ../../../pipeline ../../../transforms .
	cd .cache/mypy-root && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p clipshard

# Needs the ffmpeg program. VIDEOS=folder times your own videos instead of the standard workloads.
benchmark: .venv/.installed
	$(BIN)/python -m benchmarks $(if $(VIDEOS),--videos "$$VIDEOS")

benchmark-memory: .venv/.installed
	$(BIN)/python -m benchmarks --only memory

clean:
	rm -rf .venv .cache build clipshard-demo *.egg-info

.venv/.installed: $(PROJECT)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(PIP) --editable ".[tensorflow,test]"
	touch $@

# Each floor in pyproject.toml becomes a pin. The test runners keep their usual versions.
.cache/lowest/.installed: $(PROJECT)
	$(PYTHON) -m venv --clear $(@D)
	sed -nE 's/.*"([a-z][a-z0-9-]*)>=([0-9]+\.[0-9]+).*/\1==\2.*/p' pyproject.toml > $(@D)/pins.txt
	grep -E '^(hypothesis|jedi|pytest)' constraints.txt >> $(@D)/pins.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/pins.txt --editable ".[tensorflow,test]"
	touch $@

.venv/.installed-%: .venv/.installed
	$(PIP) --editable ".[$*]"
	touch $@
