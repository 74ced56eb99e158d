"""What stands above every page: the title, the bars, and what is wrong."""
