PYTHON ?= python3
JOBS ?= 1
BIN := .venv/bin
INSTALLED := .venv/.installed
# More workers than cores, since the tests mostly wait. They get the tests one at a time, the long ones first.
WORKERS ?= 7

.PHONY: demo check test test-without-servers collect-tests install-servers
.PHONY: test-mysql test-mysql-8.0 chaos chaos-short chaos-bugs check-helm check-recipes bench lint generate docs lock

demo: $(INSTALLED)
	$(BIN)/wdtsync demo

# Lint, and the tests that need no server.
check: $(INSTALLED)
	$(MAKE) -j2 --output-sync lint test-without-servers

test: $(INSTALLED)
	$(BIN)/pytest -n $(WORKERS) --dist loadgroup

test-without-servers: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m "not servers"

# Compiles the tests and all that they import once, which each worker would otherwise do for itself.
collect-tests: $(INSTALLED)
	$(BIN)/pytest --collect-only -qqq >/dev/null

# Optional: a test installs what it lacks. CI runs it beside the chaos campaign, which must get the CPU first.
install-servers: $(INSTALLED)
	nice $(BIN)/python -m tests.support.installs

# MYSQL=9.6.0 chooses the version.
test-mysql:
	$(if $(MYSQL),,$(error Name a version, as in: make test-mysql MYSQL=9.6.0))
	SANDBOX_MYSQL=$(MYSQL) $(MAKE) test

test-mysql-8.0:
	$(MAKE) test-mysql MYSQL=8.0.33

# SEEDS="7 8" chooses other seeds, and JOBS=2 runs two side by side.
chaos: $(INSTALLED)
	$(BIN)/python -m chaos full --jobs $(JOBS) $(SEEDS)

chaos-short: $(INSTALLED)
	$(BIN)/python -m chaos short --jobs $(JOBS) $(SEEDS)

# BUGS="no-version-check" chooses among the runs.
chaos-bugs: $(INSTALLED)
	$(BIN)/python -m chaos bugs $(BUGS)

# These download large programs that nothing else needs.
check-helm: $(INSTALLED)
	$(BIN)/pytest checks/test_helm.py

check-recipes: $(INSTALLED)
	$(BIN)/pytest checks/test_recipes.py

# BENCH="race --orders 2000 --rounds 1" chooses parts and sizes.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(BENCH)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes what follows from schemas/streams/. After a new migration, it also records the new formats for the upgrade test.
generate: docs
	$(BIN)/python -m schemas.generator
	$(BIN)/python -m tests.released.record

docs: $(INSTALLED)
	$(BIN)/python -m core.status.metrics > docs/reference/metrics.md

# Needs uv.
lock:
	uv pip compile -q --universal --python-version 3.11 --no-header --extra postgresql pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate --extra dev -c requirements.txt pyproject.toml -o requirements-dev.txt
	uv pip compile -q --universal --python-version 3.11 --no-header --no-annotate benchmarks/dlt-requirements.in -o benchmarks/dlt-requirements.txt

$(INSTALLED): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements-dev.txt && $(BIN)/pip install -q --no-deps -e . \
	  || { echo "pip failed. If its index is slow or out of reach, name a mirror in PIP_INDEX_URL." >&2; exit 1; }
	touch $@
