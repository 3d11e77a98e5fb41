# `make demo`. Paths are relative to the working directory.
input: [jobs/demo/corpus.jsonl, jobs/demo/facts.jsonl]
out: runs/demo
model: HuggingFaceTB/SmolLM2-135M
index: runs/demo-index
tools:
  calculator:
  calendar:
  wikisearch:
  qa:
  nights: {source: jobs/demo/hotel.py:nights}
