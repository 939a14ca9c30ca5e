PYTHON ?= python3
KALDI ?= runs/kaldi
BIN := .venv/bin

.PHONY: install demo test robustness packaging bench bench-gpu

install: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python train.py corpus=synthetic trainer.max_epochs=8 learning.fusion_epochs=2 out=runs/demo overwrite=true

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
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
