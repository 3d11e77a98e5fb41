"""Documents, windows, tokens, call syntax, and the values that a text states."""
