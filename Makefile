PYTHON ?= python3
BIN := .venv/bin
QUESTION ?= What happens to a job when the server is killed?
PYTEST := $(BIN)/pytest -q -n 4 --dist loadgroup --no-loadscope-reorder
PIP := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt

# Modules are compiled when first imported. Without this, every process would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install tools unit test lint constraints

demo: .venv/.product
	@$(BIN)/towpath run "$(QUESTION)" -i docs

install: .venv/.product

tools: .venv/.tools

# Only the files that hold such tests are collected, because importing the others takes longer than the run.
unit: .venv/.tools
	$(BIN)/pytest -q -m unit $$(grep -rl --include='test_*.py' 'mark\.unit' tests)

test: .venv/.tools
	$(PYTEST)
	$(PYTEST) --backend cluster tests/jobs tests/server tests/conformance

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv. Run it after a change to the dependencies in pyproject.toml.
constraints:
	uv pip compile --quiet --universal --all-extras --python-version 3.11 --no-header --no-annotate \
		--output-file constraints.txt pyproject.toml

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.product: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Towpath into .venv ..." >&2
	@$(PIP) --editable .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Towpath and its test tools into .venv ..." >&2
	@$(PIP) uv
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.product
