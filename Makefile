PYTHON ?= python3
BIN := .venv/bin
QUESTION ?= What happens to a job when the server is killed?
PYTEST := $(BIN)/pytest -q -n 4 --dist loadgroup --no-loadscope-reorder
INSTALL := $(BIN)/python -m pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt --editable

# Modules are compiled when first imported. Without this, every process would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install tools test lint constraints

demo: .venv/.product
	@$(BIN)/towpath run "$(QUESTION)" -i docs

install: .venv/.product

tools: .venv/.tools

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
	@$(INSTALL) .
	@touch $@

.venv/.tools: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Towpath and its test tools into .venv ..." >&2
	@$(INSTALL) '.[dev]'
	@touch $@ .venv/.product
