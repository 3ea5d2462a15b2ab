"""Benchmarks for sound-effect generators."""

__version__ = "0.1.0"
