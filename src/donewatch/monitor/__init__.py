"""The feed into the state: follow a live session, and confirm a verdict before it is given."""
