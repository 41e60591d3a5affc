"""One label for each sound."""
