"""Tests for edges, false discovery rates and hub ranks."""
