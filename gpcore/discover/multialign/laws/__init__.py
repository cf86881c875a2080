"""Stage 3, the search for a law: one short formula that leaves nothing but noise.

Every candidate gets a length: −log of its prior times its marginal likelihood. Lengths give
weights, and the weights say whether there is one law, a short list, or none.

- `form.py`: a formula as sums of products of powers, and its prior. `algebra.py` tidies one
- `trees.py`: from a form to the engine's trees, and back
- `fitting.py`, on `kernels.py`: a form's numbers, by least squares. `snapping.py` simplifies them
- `named_forms.py`: standard curves, guesses, and forms with a constant per level
- `scoring.py`: a candidate's length on all the rows, under a noise model
- `search.py`: the loop that tries `moves.py`, which build with `blocks.py`
- `weights.py`: from lengths to weights, against the flexible curves of `lack_of_fit.py`
- `rounding.py`: the chosen form as the user gets it
- `stage.py`: what runs in a generation. Its numbers are in `settings.py`
"""
