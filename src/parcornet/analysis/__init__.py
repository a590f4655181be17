"""Analyses of a fitted network: functions from arrays and tables to arrays and tables."""
