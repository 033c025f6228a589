# CONTRIBUTING.md explains each target.
PYTHON ?= python3
export PORT ?= 8000

VENV := .venv
BIN := $(VENV)/bin
READY := $(VENV)/ready

.PHONY: book serve preview lab test test-minimum bench export tidy clean
.NOTPARALLEL:

book: export
	$(BIN)/python -m tools.book $(PAGES)

serve: book
	$(BIN)/python -m http.server $(PORT) --bind 127.0.0.1 --directory _book

preview: $(READY)
	$(BIN)/python -m tools.preview $(PAGES)

lab: export
	$(BIN)/jupyter lab nbs $(LAB)

test: export
	$(BIN)/python -m pytest $(TESTS)

# Each "name>=version" in pyproject.toml becomes "name==version". The linters
# are left out, because mypy would judge the old releases' type stubs.
test-minimum:
	$(MAKE) test VENV=_build/minimum TESTS='--ignore tests/test_lint.py $(TESTS)' \
		PINS="$$(sed -n 's/^ *"\(.*\)>=\(.*\)",$$/\1==\2/p' pyproject.toml | xargs)"

# These two variables would hold OpenBLAS to the code for an older processor.
bench: export
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE \
		$(BIN)/python -m benchmarks $(ONLY:%='%')

export: $(READY)
	$(BIN)/python -m tools.export

tidy: $(READY)
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format
	$(BIN)/nbdev-clean
	$(BIN)/python -m tools.export

clean:
	rm -rf _book _build

$(READY): pyproject.toml settings.ini
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
	"Python 3.11 or later is needed. Try: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable . --group dev $(PINS)
	touch $@
