"""The outer loop of active-shooting: the scan of all pairs, on the CPU, a GPU or a cluster."""
