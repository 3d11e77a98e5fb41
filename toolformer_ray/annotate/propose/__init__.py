"""The ways to find candidate calls. All of them feed the same guards and the same filter."""
