"""The result classes, `Network` and `Comparison`, with the construction of their tables and their loading."""
