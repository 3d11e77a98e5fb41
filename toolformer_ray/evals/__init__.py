"""The papers' benchmarks: their files, prompts and metrics."""
