"""The run folder: scored shards in, C* out."""
