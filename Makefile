PYTHON ?= python3
# Many tests wait for real servers, so even two cores are worth sharing.
WORKERS ?= --numprocesses 4 --dist loadfile --no-loadscope-reorder
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt

.PHONY: run test lint format docs man bench check-install test-lowest test-full test-future

run: .venv/.run
	@$(BIN)/clustertop $(ARGS)

test: .venv/.dev
	$(BIN)/python -m pytest $(WORKERS) $(ARGS)

# `make test` runs a fixed fifth of the seeded trials against real schedulers. This runs them all.
test-full: .venv/.dev
	CLUSTERTOP_TEST_FULL=1 $(BIN)/python -m pytest $(WORKERS) $(ARGS)

# The tests that run in one process, with the clock five years on. No test may depend on the date.
test-future: .venv/.dev
	$(BIN)/python -m pytest $(WORKERS) --years-ahead 5 -r fE $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/.dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Rewrites what the manual takes from the program: the outputs of its examples, and the generated pages.
docs: .venv/.dev
	UPDATE_DOCS=1 $(BIN)/python -m pytest --quiet tests/release/test_manual.py tests/release/test_reference.py tests/server/test_metrics.py -k '(_current or docs_list) $(if $(PAGE),and $(PAGE))'

man: .venv/.run
	$(BIN)/clustertop man build/man/man1

bench: .venv/.dev
	@for file in benchmarks/bench_*.py; do PYTHONDONTWRITEBYTECODE= $(BIN)/python -m benchmarks.$$(basename $$file .py) || exit; done

check-install: .venv/.dev
	$(BIN)/python -m tests.release.check_install $(ARGS)

# The tests again, with each dependency at the lowest version that pyproject.toml allows.
test-lowest:
	$(PYTHON) -m venv .venv/lowest
	sed -nE 's/^    "([a-z0-9-]+)(\[[a-z]+\])?>=(.*)",$$/\1==\3/p' pyproject.toml > .venv/lowest/constraints.txt
	.venv/lowest/bin/pip install --quiet --constraint .venv/lowest/constraints.txt --editable '.[dev]'
	.venv/lowest/bin/python -m pytest $(WORKERS) $(ARGS)

# Set-up speaks on stderr, so that `make run ARGS="-o json"` can be piped.
# Debian ships python3 without ensurepip; the machine's own pip then fills the environment.
.venv/.created:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "clustertop needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	@echo "Creating .venv" >&2
	@$(PYTHON) -m venv .venv >&2 || { $(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install --quiet pip >&2; }
	@touch $@

.venv/.run: .venv/.created pyproject.toml constraints.txt
	@echo "Installing clustertop into .venv" >&2
	@$(INSTALL) --editable . >&2
	@touch $@

.venv/.dev: .venv/.created pyproject.toml constraints.txt
	@echo "Installing clustertop and its development tools into .venv" >&2
	@$(INSTALL) --editable '.[dev]' >&2
	@touch $@ .venv/.run
