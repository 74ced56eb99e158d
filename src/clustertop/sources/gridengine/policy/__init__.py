"""How Grid Engine takes a job."""
