"""Pure functions from facts to lines of the screen."""
