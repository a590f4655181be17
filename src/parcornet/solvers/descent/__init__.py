"""The inner loop of active-shooting: coordinate descent on a working set of pairs."""
