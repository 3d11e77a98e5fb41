"""What reads a finished run: verify, refilter, export and report."""
