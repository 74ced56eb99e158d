"""`wait`: follows one job from read to read, until it is known to have started or ended."""
