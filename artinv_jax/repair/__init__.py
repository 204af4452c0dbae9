"""Filling in mistracked sensors."""
