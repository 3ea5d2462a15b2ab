"""One module per rule, whose `run(root, target, **arguments)` writes `target`, last and atomically.

`root` is the study's output folder. Paths in arguments and records are absolute, or start there.
"""
