"""Alembic's scripts. Each one in `versions/` makes the next format, and never changes once it is released."""
