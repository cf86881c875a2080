"""Expression trees: their operators, variation and evaluation, and the `Model` they make."""
