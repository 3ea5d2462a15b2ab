"""Data sets: each lists its items without opening them."""
