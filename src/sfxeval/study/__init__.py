"""The study: its config, and the jobs that follow from it."""
