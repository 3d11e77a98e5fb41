"""Reading a corpus: file formats, the frozen shard plan, and windows."""
