"""The torch engine: any transformers causal model, in this process."""
