"""A running tool, with its time-outs, retries and cache. It knows nothing of Ray."""
