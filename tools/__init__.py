"""The built-in tools. They use only the public API that a user's tool would use."""
