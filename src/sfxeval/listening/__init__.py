"""Listening tests: choosing the trials, making their stimuli, serving them, and reading the answers."""
