PYTHON ?= python3
KALDI ?= runs/kaldi
BIN := .venv/bin

.PHONY: install demo test lint pytest robustness packaging bench bench-gpu

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python train.py corpus=synthetic trainer.max_epochs=8 learning.fusion_epochs=2 out=runs/demo overwrite=true

# The tests' peer for ARPA files. Its release holds C++ from an old Cython, which does not compile for Python 3.14 or 3.15.
build/kenlm/built:
	$(PYTHON) -m venv --clear $(@D)
	cd $(@D) && bin/pip install cython && bin/pip download --no-deps kenlm==0.3.0 && tar xzf kenlm-*.tar.gz
	cd $(@D) && bin/cython --cplus kenlm-*/python/kenlm.pyx && bin/pip wheel --no-deps kenlm-*/
	touch $@

.venv/kenlm: build/kenlm/built .venv/installed
	$(BIN)/pip install build/kenlm/kenlm-*.whl
	touch $@

test: lint pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

pytest: install .venv/kenlm
	OMP_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

robustness: install
	$(BIN)/python -m benchmarks.robustness

$(KALDI):
	micromamba create --yes --prefix $(abspath $@) --channel conda-forge 'kaldi=5.5.1172=cpu*'

bench: install $(KALDI)
	$(BIN)/python -m benchmarks.speed --kaldi $(KALDI)

bench-gpu: install
	$(BIN)/python -m benchmarks.gpu

packaging: install
	$(BIN)/pytest tests/test_packaging.py --from-index
