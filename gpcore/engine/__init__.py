"""Operators, trees, variation, the evaluator and random numbers. Nothing here reads a table."""
