"""Input from files and in-memory tables, and output of results. Nothing here imports Numba."""
