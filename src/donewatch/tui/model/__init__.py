"""What the dashboard knows of a session, beyond its state. Nothing here imports Textual."""
