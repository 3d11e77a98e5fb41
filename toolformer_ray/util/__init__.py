"""Plumbing that knows nothing of Toolformer: storage, guarded folders, concurrency, plug-ins and secrets."""
