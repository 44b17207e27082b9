"""Playing stories over HTTP, and reacting to clients as the service does."""
