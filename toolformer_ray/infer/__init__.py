"""Decoding with tools, for a model that has learned them."""
