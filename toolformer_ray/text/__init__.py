"""Text as data: the values that it states."""
