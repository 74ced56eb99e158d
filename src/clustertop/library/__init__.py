"""The Python library's tables and questions, which the top package makes public."""
