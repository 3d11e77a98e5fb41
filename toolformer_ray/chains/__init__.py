"""ReAct traces, loss-filtered step by step."""
