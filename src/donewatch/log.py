"""Where donewatch says what it does on the user's behalf. Silent unless the program adds a handler."""

import logging

log = logging.getLogger("donewatch")
log.addHandler(logging.NullHandler())
