"""Differential networks: tests of which partial correlations differ between groups of samples.

``compare.py`` lists the steps. docs/comparing.md has the method and its measured error rates.
"""
