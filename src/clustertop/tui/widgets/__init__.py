"""Textual's widgets, fitted to a screen of 80 by 24. They know nothing of clusters."""
