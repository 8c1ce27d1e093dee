PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PEERS := .venv-peers
LOWEST := .venv-lowest
UPSTREAM := build/upstream
DATA ?= data
DEVICE := cuda
# The layers below the models, without ops, whose kernels compile, and storage, whose tests wait for other processes.
FAST_TESTS := $(addprefix tests/,text formats tokenization nn data metrics stored)
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal
# A third of the installed source is other packages' tests and transformers' other models, which are rarely imported.
COMPILE := $(BIN)/python -m compileall -qq -x '/tests/|/transformers/models/(?!(auto|bert|distilbert|gpt2|roberta|t5)/)\w+/'

.PHONY: install quickstart docs site benchmark test test-fast pytest lint check-wheel test-lowest test-upstream test-gpu gpu-wheels

install: $(INSTALLED)

# torch goes first and alone, so that a build you have already put in .venv (CPU only, or another CUDA) is kept.
# seqeval has no wheel, and without --use-pep517 an old pip builds it with a setuptools that cannot fetch what it needs.
$(INSTALLED): pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile torch==2.13.0
	$(COMPILE) .venv/lib/python*/site-packages/torch & \
	$(BIN)/pip install --quiet --no-compile --use-pep517 --constraint constraints.txt --editable '.[dev]' && wait
	$(COMPILE) -j 0 .venv/lib || true  # on all cores; a few of torch's files are for a newer Python
	touch $@

quickstart: install
	$(BIN)/reprlearn train quickstart --output_dir out/quickstart --overwrite > /dev/null
	$(BIN)/reprlearn evaluate out/quickstart --dataset_name sample-ner --split test
	$(BIN)/reprlearn predict out/quickstart "Maria Keller flew from Lisbon to Tokyo." "The German team met Dr. Okafor in Paris."

docs: install
	$(BIN)/python docs/templates/render.py
	$(BIN)/python docs/templates/cards.py
	$(BIN)/python -m docs.templates.reference
	$(MAKE) site

site: install
	$(BIN)/mkdocs build --strict

# flair and the old question-answering pipeline need transformers 4.
$(PEERS)/installed:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet torch==2.13.0
	$(PEERS)/bin/pip install --quiet flair==0.15.1 transformers==4.57.6
	touch $@

benchmark: install $(PEERS)/installed
	$(BIN)/python -m benchmarks $(DATA) --peer_python $(PEERS)/bin/python $(if $(SPACY_PYTHON),--spacy_python $(SPACY_PYTHON)) \
		$(if $(WEIGHTS),--weights $(WEIGHTS)) $(if $(CHECKOUT),--checkout $(CHECKOUT))
	$(BIN)/python -m benchmarks.device_costs
	$(MAKE) docs

lint: install
	$(BIN)/python docs/templates/render.py --check
	$(BIN)/python docs/templates/cards.py --check
	$(BIN)/python -m docs.templates.reference --check
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel, with only the dependencies that it declares, in a new venv outside the checkout.
check-wheel: install
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch/venv"; \
	$(BIN)/python tests/link_dependencies.py "$$scratch"/venv/lib/python*/site-packages; \
	cd "$$scratch"; \
	venv/bin/pip wheel --quiet --no-deps "$(CURDIR)"; \
	venv/bin/pip install --quiet --no-index ./*.whl; \
	venv/bin/reprlearn recipes; \
	venv/bin/reprlearn compare --dataset_name sample-ner --recipes quickstart --num_train_epochs 1; \
	venv/bin/reprlearn predict out/comparison/quickstart/seed-42 "Maria Keller flew to Tokyo."

# The lower bounds of pyproject.toml, in a venv that takes torch and whatever else still fits from .venv.
$(LOWEST)/installed: $(INSTALLED) tests/lowest_versions.py
	$(PYTHON) -m venv --clear --without-pip $(LOWEST)
	echo "$(CURDIR)"/.venv/lib/python*/site-packages > "$$(echo $(LOWEST)/lib/python*/site-packages)/rest.pth"
	$(BIN)/python tests/lowest_versions.py > $(LOWEST)/requirements.txt
	$(LOWEST)/bin/python -m pip install --quiet --no-compile --no-warn-conflicts --only-binary :all: -r $(LOWEST)/requirements.txt
	touch $@

test-lowest: $(LOWEST)/installed
	OMP_NUM_THREADS=1 NUMBA_CACHE_DIR="$(CURDIR)/$(LOWEST)/numba" \
	$(LOWEST)/bin/python -m pytest -q --disable-plugin-autoload -p no:cacheprovider @tests/lowest_versions.txt

test: install
	$(MAKE) --jobs 4 lint check-wheel test-lowest pytest site

pytest: install
	$(BIN)/python -m compileall -q hf_reprlearn  # the tests start many interpreters
	$(PYTEST)

test-fast: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	REPRLEARN_DATA_DIR= REPRLEARN_HUB_TESTS= $(PYTEST) $(FAST_TESTS)

# transformers' own common tests, which are only in its source distribution.
test-upstream: install
	rm -rf $(UPSTREAM)
	$(BIN)/pip download --quiet --no-deps --no-binary transformers --constraint constraints.txt --dest $(UPSTREAM) transformers
	tar -xzf $(UPSTREAM)/transformers-*.tar.gz -C $(UPSTREAM) --strip-components 1
	$(BIN)/pip install --quiet --target $(UPSTREAM)/packages parameterized
	TRANSFORMERS_TESTS=$(UPSTREAM)/tests PYTHONPATH=$(UPSTREAM)/packages HF_HUB_OFFLINE=1 OMP_NUM_THREADS=1 \
	$(BIN)/pytest -q -rf --numprocesses auto tests/upstream/common_models.py $(UPSTREAM_FLAGS)

test-gpu:  # with the machine's own PYTHON and torch; DEVICE=cpu rehearses
	$(PYTHON) -m tests.gpu --device $(DEVICE) $(GPU_FLAGS)

gpu-wheels:  # what test-gpu needs on a machine without a network
	$(PYTHON) -m tests.gpu.packages
