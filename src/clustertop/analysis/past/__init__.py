"""The arithmetic of the past: changes between reads, figures over time, and what runs held and used."""
