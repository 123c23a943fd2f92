PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The number of test processes. With JOBS=0, pytest runs the tests in its own process.
JOBS ?= 2
# A file's tests stay in one process, so that the fixtures which they share are built once.
# Files are handed out in the order of their names, so that the long browser tests do not start last.
PYTEST := $(BIN)/python -m pytest --numprocesses $(JOBS) --dist loadfile --no-loadscope-reorder

.PHONY: run quick test bytecode lint bench tvm-table llvm-table

run: $(VENV)/installed
	$(BIN)/streamlit run dashboard/app.py

quick: bytecode
	$(PYTEST) -m "not slow"

test: bytecode
	$(PYTEST)

# Tests start Python hundreds of times. With PYTHONDONTWRITEBYTECODE set, each start would compile the source again.
bytecode: $(VENV)/installed-dev
	$(BIN)/python -m compileall -q dashboard etl tunescope

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: $(VENV)/installed-dev
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	$(BIN)/python -m benchmarks $(ONLY)

tvm-table: $(VENV)/installed
	rm -rf build/tvm
	$(BIN)/pip download --quiet --no-deps --only-binary :all: --dest build/tvm apache-tvm
	$(BIN)/python -m etl.remake tvm build/tvm/*.whl

llvm-table: $(VENV)/installed-dev
	$(BIN)/python -m etl.remake llvm

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing; the first time takes about a minute."
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@ $(VENV)/installed
