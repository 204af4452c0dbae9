"""Scoring models on held-out recordings, as tables and pictures."""
