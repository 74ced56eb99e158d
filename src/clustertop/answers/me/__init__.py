"""`me`: one person's jobs, where they could start, and their limits. Every front end shows these three tables."""
