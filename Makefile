PYTHON ?= python3
BIN := .venv/bin
EXTRAS := search,mt,mcp,dev

.PHONY: setup demo test lint bench

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

demo: setup
	rm -rf runs/demo runs/demo-index
	$(BIN)/toolformer index jobs/demo/passages.jsonl --out runs/demo-index
	$(BIN)/toolformer annotate --config jobs/demo.yaml

test: setup
	$(BIN)/python -m pytest -q

# mypy must see tools/ under the name that it is imported by.
lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/types && ln -sfn ../../tools build/types/toolformer_tools
	MYPYPATH=build/types $(BIN)/mypy toolformer_ray build/types/toolformer_tools/ jobs benchmarks

# One tool against the baseline: make bench CORPUS=corpus.jsonl TOOL=wikisearch FLAGS='--index DIR'
CORPUS ?= jobs/demo/corpus.jsonl
TOOL ?= calculator
bench: setup
	$(BIN)/python -m benchmarks.compare $(CORPUS) --tools $(TOOL) --out runs/bench/$(TOOL) $(FLAGS)
