"""Our own methods: alignment in any number of dimensions, and an ensemble.

Two expressions are aligned when a blend of them cancels their errors. m expressions are, when the
target lies in their span. So a blend is fitted by least squares, and a new expression is judged by
the angle between the residual and the part of its outputs that the others cannot make.

MultiAlign has four parts, which `estimator.py` puts together:

- the search, in `local_search.py`, which makes a `blend.py` better by the moves of `mutations.py`
- the choice of size, by cross-validation, in `size.py`
- the guards that keep a noisy model from exploding, in `guards.py`
- laws: `transformed_target.py` seeks them, and `laws.py` recognises and tidies them
"""
