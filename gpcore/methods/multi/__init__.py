"""Alignment in any number of dimensions.

Two expressions are aligned when a blend of them cancels their errors. m expressions are, when the
target lies in their span. So a blend is fitted by least squares, and a new expression is judged by
the angle between the residual and the part of its outputs that the others cannot make.
"""
