"""Simulation of data from known networks, and evaluation against them."""
