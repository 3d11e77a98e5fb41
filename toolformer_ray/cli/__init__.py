"""Argument parsing and printing. Heavy modules are imported only by the command that needs them."""
