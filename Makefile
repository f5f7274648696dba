PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# The tests start hundreds of processes, which must not each compile the package.
PYTEST := PYTHONDONTWRITEBYTECODE= $(BIN)/python -m pytest
PROJECT := pyproject.toml setup.py constraints.txt
FRAMEWORKS := .cache/frameworks

.PHONY: demo test test-lowest test-slow test-browser test-clusters test-frameworks lint \
	benchmark benchmark-reading benchmark-memory clean

demo: .venv/.installed
	$(BIN)/clipshard demo

test: .venv/.installed
	$(PYTEST) --numprocesses auto --maxprocesses 4

test-lowest: .cache/lowest/.installed
	PYTHONDONTWRITEBYTECODE= .cache/lowest/bin/python -m pytest --numprocesses auto --maxprocesses 4

test-slow: .venv/.installed-scenedetect
	$(PYTEST) --numprocesses 2 --dist worksteal -m slow

test-browser: .venv/.installed-browser
	$(PYTEST) -m browser

# Java's second compiler would take a core, and these jobs are too short to gain from it.
test-clusters: .venv/.installed-aws .venv/.installed-gcp .venv/.installed-azure .venv/.installed-hdfs
	JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 $(PYTEST) --numprocesses 2 --dist loadfile -m cluster

# Python compiles the modules that are used, which is far quicker than pip compiling all of them.
test-frameworks: $(FRAMEWORKS)/.installed
	PYTHONDONTWRITEBYTECODE= $(FRAMEWORKS)/bin/python -m pytest --numprocesses 2 -m frameworks tests/frameworks

# mypy cannot follow setup.py's mapping of folders, so it is shown the package as links.
lint: .venv/.installed-lint
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	rm -rf .cache/mypy-root && mkdir -p .cache/mypy-root/clipshard
	cd .cache/mypy-root/clipshard && ln -s ../../../src/clipshard/* ../../../pipeline ../../../transforms .
	cd .cache/mypy-root && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p clipshard

# Needs ffmpeg and micromamba. VIDEOS=folder times builds of your own videos instead.
benchmark: .venv/.installed $(if $(VIDEOS),,.venv/.installed-aws .venv/.installed-scenedetect $(FRAMEWORKS)/.installed)
	$(BIN)/python -m benchmarks $(if $(VIDEOS),--videos "$$VIDEOS")

benchmark-reading: .venv/.installed-aws $(FRAMEWORKS)/.installed
	$(BIN)/python -m benchmarks.reading --datasets .cache/benchmark-datasets

benchmark-memory: .venv/.installed
	$(BIN)/python -m benchmarks --only memory rig rows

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

# PyTorch and JAX are no dependencies. TensorFlow is left out, to show that they do not need it.
$(FRAMEWORKS)/.installed: $(PROJECT)
	test -x $(@D)/bin/pip || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --constraint constraints.txt \
		--editable ".[test]" grain jax optax torch torchcodec
	touch $@

# A rival in the benchmarks. Its own OpenCV package would overwrite ours.
.venv/.installed-scenedetect: .venv/.installed
	$(PIP) --no-deps scenedetect==0.7.3
	touch $@

.venv/.installed-%: .venv/.installed
	$(PIP) --editable ".[$*]"
	touch $@
