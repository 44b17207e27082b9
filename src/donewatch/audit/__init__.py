"""Ended is not succeeded: output files, the report, and the check before the first message."""
