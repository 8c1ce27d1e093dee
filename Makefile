PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: install quickstart test lint

install: $(INSTALLED)

# torch goes first and alone, so that a build you have already put in .venv (CPU only, or another CUDA) is kept.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

quickstart: install
	$(BIN)/reprlearn train quickstart --output_dir out/quickstart --overwrite > /dev/null
	$(BIN)/reprlearn evaluate out/quickstart --dataset_name sample-ner --split test
	$(BIN)/reprlearn predict out/quickstart "Maria Keller flew from Lisbon to Tokyo." "The German team met Dr. Okafor in Paris."

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest
