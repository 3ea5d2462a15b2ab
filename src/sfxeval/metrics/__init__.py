"""Metrics: pure functions, arrays in and numbers out."""
