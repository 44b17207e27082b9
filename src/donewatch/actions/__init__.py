"""All that writes to a session. Nothing outside this package sends anything but a GET."""
