"""Writing what a session does, with no I/O and no clock."""
