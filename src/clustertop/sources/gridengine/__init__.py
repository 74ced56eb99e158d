"""Grid Engine, read through its own commands."""
