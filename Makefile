# Each target sets up what it needs. SPEECH is a folder with the data folders train and eval.
PYTHON ?= python3
SPEECH ?= ../shared/speech
KALDI ?= $(CURDIR)/.kaldi
BIN := .venv/bin
WITH_KALDI := PATH="$$PATH:$(KALDI)/bin"
BENCH := $(WITH_KALDI) PYTHONPATH=lib:tests $(BIN)/python
SCRIPTS := path.sh .ci/run $(wildcard recipes/*/*.sh tests/*/*.sh)

.PHONY: setup demo test lint test-slurm fuzz docs kaldi starter-model bench bench-scale bench-accuracy clean

setup: .venv/.installed

.venv/.installed: setup.cfg pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev-installed: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	recipes/cluster/run.sh demo exp/demo
	@echo "Open exp/demo/report.html to see and hear the speakers."

test: .venv/.dev-installed
	$(WITH_KALDI) $(BIN)/pytest --numprocesses=auto $(PYTEST_ARGS)

lint: .venv/.dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	shellcheck --external-sources $(SCRIPTS)

kaldi: $(KALDI)/bin/ivector-extract

$(KALDI)/bin/ivector-extract:
	micromamba create --yes --quiet --prefix "$(KALDI)" --channel conda-forge 'kaldi=5.5.1172=cpu*'

test-slurm: .venv/.dev-installed
	tests/slurm/with-slurm.sh $(BIN)/pytest tests/slurm/on_slurm.py

FUZZ_SECONDS ?= 60
fuzz: .venv/.dev-installed
	$(BIN)/pip install --quiet atheris
	PYTHONPATH=lib:tests $(BIN)/python tests/fuzz/fuzz_parsers.py exp/fuzz -max_total_time=$(FUZZ_SECONDS)

docs: setup
	PYTHONPATH=lib $(BIN)/python docs/generate_commands.py >docs/commands.md

starter-model: setup
	recipes/cluster/run.sh --conf conf/starter.conf --train $(SPEECH)/train demo exp/starter
	cd exp/starter/model && cp final.dubm final.ie mean.vec transform.mat plda *.conf "$(CURDIR)/models/starter"

bench: setup kaldi
	$(BENCH) -m benchmarks.against_kaldi $(SPEECH) exp/bench $(BENCH_ARGS)

bench-scale: setup
	$(BENCH) -m benchmarks.scale $(SPEECH) exp/bench $(BENCH_ARGS)

bench-accuracy: setup
	$(BENCH) -m benchmarks.accuracy $(SPEECH) exp/bench $(BENCH_ARGS)

clean:
	rm -rf build dist lib/*.egg-info
