VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION) python3 $$(uv python find --no-project $(VERSION) 2>/dev/null)
IS_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(VERSION)")' 2>/dev/null
BIN := .venv/bin
EXTRAS := search,mt,mcp,dev
unexport PYTHONDONTWRITEBYTECODE  # every Ray process would compile its imports again

.PHONY: setup demo test lint bench reproduce

setup: .venv/installed

# An environment of another Python is made anew.
.venv/installed: .python-version pyproject.toml constraints.txt
	@$(BIN)/python $(IS_VERSION) && exit; \
	for python in $(PYTHON); do "$$python" $(IS_VERSION) && exec "$$python" -m venv --clear .venv; done; \
	echo "toolformer-ray needs Python $(VERSION), the newest that Ray and vLLM have builds for, and found none." >&2; \
	echo "Install it, as with 'uv python install $(VERSION)', or name it: make PYTHON=/path/to/python$(VERSION)" >&2; \
	exit 2
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$(EXTRAS)]'
	touch $@

demo: setup
	rm -rf runs/demo runs/demo-index
	$(BIN)/toolformer index jobs/demo/passages.jsonl --out runs/demo-index
	$(BIN)/toolformer annotate --config jobs/demo.yaml

# Two processes of one thread each. A file's tests stay together, as they share a cluster or a model.
test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses 2 --dist loadfile --no-loadscope-reorder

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

# The paper's experiment, small: make reproduce CORPUS=corpus.jsonl EVALS=folder
# Annotating and training resume where they stopped.
R := runs/reproduce
JOB := --config jobs/reproduce.yaml
WIKITEXT ?= $(EVALS)/wikitext-2
SVAMP ?= $(EVALS)/svamp
MAWPS ?= $(EVALS)/mawps/cv_mawps/fold0/dev.csv

reproduce: setup
	@test "$(origin CORPUS)" != file -a -n "$(EVALS)" || { echo "give CORPUS=FILE and EVALS=FOLDER" >&2; exit 2; }
	@ls -d "$(SVAMP)" "$(MAWPS)" "$(WIKITEXT)" >/dev/null
	$(BIN)/toolformer annotate "$(CORPUS)" $(JOB) --out $(R)/scored
	OMP_NUM_THREADS=1 $(MAKE) -j2 $(R)/toolformer/toolformer.json $(R)/control/toolformer.json
	$(BIN)/toolformer evaluate --model HuggingFaceTB/SmolLM2-135M --model $(R)/control --model $(R)/toolformer \
	  --task svamp --data "$(SVAMP)" --task mawps --data "$(MAWPS)" --task perplexity --data "$(WIKITEXT)" \
	  --top-k 0 --top-k 10 --limit 300 --tokens 20000 --out $(R)/results

$(R)/corpus/manifest.json:
	$(BIN)/toolformer refilter $(R)/scored --threshold 0.25 --out $(@D)

$(R)/toolformer/toolformer.json: $(R)/corpus/manifest.json
	$(BIN)/toolformer finetune $(R)/corpus $(JOB) --out $(@D)

$(R)/control/toolformer.json: $(R)/corpus/manifest.json
	$(BIN)/toolformer finetune $(R)/corpus $(JOB) --no-calls --out $(@D)
