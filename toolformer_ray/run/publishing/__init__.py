"""From scored shards to C*, its card and its manifest."""
