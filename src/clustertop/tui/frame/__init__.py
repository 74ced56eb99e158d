"""What surrounds a page: the bars, and the single lines from the title to the footer."""
