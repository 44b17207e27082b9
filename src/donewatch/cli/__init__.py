"""The command line. It shows and asks; no rule about "done" lives here."""
