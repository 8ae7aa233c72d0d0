# Each target sets up what it needs. SPEECH is the labelled speech that docs/results.md describes.
PYTHON ?= python3
SPEECH ?= ../shared/speech
KALDI ?= $(CURDIR)/.kaldi
BIN := .venv/bin
WITH_KALDI := PATH="$$PATH:$(KALDI)/bin"
BENCH := $(WITH_KALDI) PYTHONPATH=$(CURDIR)/lib:$(CURDIR)/tools $(BIN)/python
SCRIPTS := path.sh .ci/run .ci/wheel .ci/install-packages models/starter/build.sh $(wildcard recipes/*/*.sh tests/*/*.sh)

.PHONY: setup demo test lint test-wheel test-slurm fuzz commands docs kaldi starter-model calibration pack clean
.PHONY: bench bench-accuracy bench-diarize bench-jobs bench-kaldi-accuracy bench-lasting bench-papers bench-scale
.PHONY: bench-releases bench-voices bench-waiting

setup: .venv/.installed

.venv/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	$(BIN)/python -m compileall -q lib
	touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	recipes/cluster/run.sh demo exp/demo
	@echo "Open exp/demo/report.html to see and hear the speakers."

test: .venv/.dev-installed
	PYTEST_SEGMENTATION=$$($(BIN)/spkclust locate-segmentation pyannote) \
		$(WITH_KALDI) $(BIN)/pytest --numprocesses=auto --dist=worksteal $(PYTEST_ARGS)

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	shellcheck --external-sources $(SCRIPTS)

kaldi: $(KALDI)/bin/ivector-extract

$(KALDI)/bin/ivector-extract:
	micromamba create --yes --quiet --prefix "$(KALDI)" --channel conda-forge 'kaldi=5.5.1172=cpu*'

# The oldest and the newest Python that all the dependencies have wheels for.
WHEEL_PYTHONS ?= 3.10 3.14
test-wheel: .venv/.dev-installed
	rm -rf build dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	printf '%s\n' $(WHEEL_PYTHONS) | xargs -P 2 -n 1 .ci/wheel dist/*.whl

test-slurm: .venv/.dev-installed
	tests/slurm/with-slurm.sh $(BIN)/pytest tests/slurm/on_slurm.py

FUZZ_SECONDS ?= 60
fuzz: .venv/.dev-installed
	$(BIN)/pip install --quiet atheris
	PYTHONPATH=lib:tests $(BIN)/python tests/fuzz/fuzz_parsers.py exp/fuzz -max_total_time=$(FUZZ_SECONDS)

commands: setup
	PYTHONPATH=lib $(BIN)/python tools/launchers.py

docs: setup
	PYTHONPATH=lib $(BIN)/python tools/document_commands.py >docs/commands.md

starter-model: setup
	models/starter/build.sh $(SPEECH) exp/starter

calibration: .venv/.dev-installed
	.ci/install-packages codec2 libopencore-amrnb0
	$(BENCH) -m calibration.fit $(SPEECH) exp/bench $(BENCH_ARGS)
	$(BENCH) -m calibration.changes $(SPEECH) exp/bench
	$(BENCH) -m calibration.turns $(SPEECH) exp/bench

pack: .venv/.dev-installed
	.ci/install-packages codec2 libopencore-amrnb0
	$(BENCH) -m calibration.pack $(SPEECH)

bench: .venv/.dev-installed kaldi
	$(BENCH) -m benchmarks.against_kaldi $(SPEECH) exp/bench $(BENCH_ARGS)

bench-kaldi-accuracy: .venv/.dev-installed kaldi
	$(BENCH) -m benchmarks.kaldi_accuracy $(SPEECH) exp/bench

bench-accuracy bench-diarize bench-jobs bench-lasting bench-papers bench-releases bench-scale bench-voices bench-waiting: bench-%: .venv/.dev-installed
	$(if $(filter accuracy jobs voices,$*),.ci/install-packages codec2 libopencore-amrnb0)
	$(BENCH) -m benchmarks.$* $(SPEECH) exp/bench $(BENCH_ARGS)

clean:
	rm -rf build dist lib/*.egg-info
