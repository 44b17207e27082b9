"""The dashboard. It shows and asks; every verdict comes from the state."""
