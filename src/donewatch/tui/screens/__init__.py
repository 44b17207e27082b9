"""Screens arrange widgets, and bind the keys that lead from one to another."""
