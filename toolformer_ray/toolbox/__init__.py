"""From the tools that a job names to calls that run."""
