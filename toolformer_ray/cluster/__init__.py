"""The job on Ray: engine workers, tool actors and the shard queue."""
