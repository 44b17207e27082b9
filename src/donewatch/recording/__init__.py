"""Recordings: read, write, redact and replay."""

FORMAT_VERSION = 1
