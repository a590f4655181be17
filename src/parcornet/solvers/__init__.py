"""Numerical solvers on arrays. They use no variable names, files or printing."""
