"""The run folder, whichever kind of job fills it."""
