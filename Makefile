PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
READY = $(VENV)/ready
WITH_DATA = $(if $(DATA),--data "$(DATA)")

.PHONY: reports paper verify test lint lab benchmark

reports: $(READY)
	$(BIN)/ppfm reproduce --profile quick $(WITH_DATA)

paper: $(READY)
	$(BIN)/ppfm reproduce --profile paper $(WITH_DATA)

verify: $(READY)
	$(BIN)/ppfm verify reports/local

test: $(READY)
	$(if $(DATA),PPFM_DATA="$(DATA)") $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lab: $(READY)
	$(BIN)/jupyter lab notebooks $(if $(filter 0,$(shell id -u)),--allow-root)

benchmark: $(READY)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[peers,distributed]"
	$(BIN)/ppfm reproduce 15 --profile paper $(WITH_DATA)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(None if (3, 11) <= sys.version_info[:2] <= (3, 13) else \
		"ppfm needs Python 3.11 to 3.13. Name one: make PYTHON=python3.13")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet -c constraints.txt -e ".[test]"
	touch $@
