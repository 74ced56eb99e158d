"""The tables about the past: `history`, `events`, `report` and `jobs --since`."""
