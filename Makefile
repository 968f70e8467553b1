# Each target sets up what it needs, from Python 3.11 or later, pip and make alone.
PYTHON ?= python3
BIN := .venv/bin
export ORT_DISABLE_TELEMETRY := 1
# Tests and benchmarks start many processes, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench reference clean

demo: .venv/.demo
	$(BIN)/dq demo --replace

test: .venv/.test .envs/duckdb14/.done .envs/dbt/.done
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses=auto --maxprocesses=4 $(ARGS)

lint: .venv/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# make bench JOBS="bayes gini" runs some.
bench: .venv/.test $(foreach peer,dbt evidently interpret lleaves optbinning orbital pointblank raha soda woodelf,.envs/$(peer)/.done)
	$(BIN)/python -m benchmarks $(JOBS)

reference: .venv/.test
	$(BIN)/python docs/reference.py

clean:
	rm -rf .venv .envs dq-demo build dist *.egg-info

.venv/.pip:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	touch $@

.venv/.demo: pyproject.toml | .venv/.pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.test: pyproject.toml | .venv/.pip
	$(BIN)/pip install --quiet --editable '.[alerts,monitor,postgres,spark]' --group test --group lint
	touch $@

# A client or peer whose dependencies clash with ours has an environment of its own: a dependency group.
.envs/dbt/.done: ALSO := --editable .
.envs/%/.done: pyproject.toml | .venv/.pip
	$(PYTHON) -m venv --without-pip $(@D)
	$(BIN)/pip --python $(@D)/bin/python install --quiet --no-compile --group $* $(ALSO)
	touch $@
