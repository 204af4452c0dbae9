"""Corpora as they were downloaded: one recipe each, and a catalogue that applies them."""
