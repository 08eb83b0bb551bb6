PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start hundreds of processes, each of which would compile its imports again.
unexport PYTHONDONTWRITEBYTECODE

# The CuPy build that the driver can run: cuda12, cuda13, or none. CUDA 13 needs compute capability 7.5.
CUDA_MAJOR := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9]*\).*/\1/p')
OLD_CARDS := $(shell nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -E '^([1-6]\.|7\.[0-4])')
CUDA ?= $(if $(filter-out 9 10 11,$(CUDA_MAJOR)),$(if $(filter 12,$(CUDA_MAJOR))$(OLD_CARDS),cuda12,cuda13))

.PHONY: demo test lint schema

demo: .venv/.installed demo/reads_R2.fq.gz
	$(BIN)/snakemake --cores $(CORES) --configfile config/config.yaml
	@echo "The results are in results/. Open results/reports/report.html in a browser."

test: .venv/.installed-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/snakemake --lint
	$(BIN)/snakefmt --check Snakefile workflow rules
	$(BIN)/python tests/compile_kernels.py

schema: .venv/.installed
	$(BIN)/python -P scripts/write_schema.py > workflow/schemas/config.schema.yaml

demo/reads_R2.fq.gz: scripts/demo_data.py | .venv/.installed
	$(BIN)/python -P $< demo

$(BIN)/pip:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("sortig needs Python 3.11+: set PYTHON=")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.$(if $(CUDA),[$(CUDA)])'
	@touch $@

.venv/.installed-test: .venv/.installed
	$(BIN)/pip install --quiet --editable '.[test]'
	@touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[dev,$(or $(CUDA),nvrtc)]'
	@touch .venv/.installed .venv/.installed-test $@
