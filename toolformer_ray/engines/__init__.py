"""The language model behind two operations on token ids."""
