"""What the judge says of moving jobs that run: off nodes that are to be drained, or out of a waiting job's way."""
