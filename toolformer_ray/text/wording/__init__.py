"""What a text says in words: its sentences and names, and the facts that could be looked up."""
