"""Makes a Snapshot of Grid Engine's records."""
