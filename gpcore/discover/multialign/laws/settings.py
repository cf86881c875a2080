"""The numbers that steer the search for a law. Lengths are in nats: −log of a probability.

The prior on forms is a table in `form.py`, and the moves' weights are one in `moves.py`.
"""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class LawSettings:
    # What a law may be
    most_nodes: int = 60  # a longer formula can fit any smooth function closely
    most_terms: int = 15  # at every depth, in a form that a move has made
    most_variables: int = 10  # that moves bring in. In a wider table, the approximations say which
    rows_per_number: int = 2  # with fewer rows for each free number, a close fit proves nothing
    # Shares of the target's variance that a form may leave: see `weights.py`.
    measurement_error: float = 0.05
    most_unexplained: float = 0.5
    many_rows: int = 1000  # among which a misfit shows even if it is far smaller than the noise
    loosest_shape: float = 2.0  # the standard error of the logarithm of a curve's rate or width
    exact: float = 1e-12  # a smaller error, relative to the target's size, is rounding

    # Priors, as lengths
    likely_curve: float = 2.0  # the straight line, and each of the user's guesses
    common_curve: float = 3.0  # each of `named_forms.COMMON_CURVES`
    other_curve: float = 4.4
    per_level: float = 3.0  # that a given parameter differs between the levels of a column
    proportional_noise: float = 1.0
    outlier: float = 5.5  # that a row is a slip, beyond the lengths of its number and its value
    absolute_value: float = 6.0  # each that is needed, like a rare function
    pole: float = 10.0  # a denominator that passes through 0 between the rows
    flexible: float = 2.0  # that a flexible curve is added to a form

    # From weights to a verdict
    least_log_odds: float = 0.7  # of all the forms together against no law: 2 to 1
    rival: float = 3.0  # a form is listed within this length of the best: odds of 1 to 20
    most_forms: int = 6
    singled_out: float = 2.3  # by which a simple value must beat a free number: odds of 10 to 1
    same_curve: float = 0.3  # times σ / √n: forms that mostly differ by less are one law
    reach: float = 0.5  # of a column's range: how far beyond the rows forms are compared

    # Rows
    few_rows: int = 128  # that moves are tried on, while the errors are mostly misfit
    more_rows: int = 768  # once they are noise, since it then takes more to tell forms apart
    tested_rows: int = 1024  # for lack of fit
    flexible_centres: int = 64  # the most numbers that a flexible curve has
    scored_rows: int = 10_000  # that rank the forms
    refit_rows: int = 50_000  # that fit the form which is returned
    far_origin: float = 6.0  # ranges from 0, beyond which a column is also counted from its start

    # Effort
    moves: int = 70  # in a generation
    suggestions: int = 2  # short approximations tried as forms in a generation, and as many longer
    patience: int = 6  # generations that the search goes on for, when it has found no law
    most_numbers: int = 9  # a form with more is given up, unless it beats the approximation
    within_reach: float = 2.0  # times the approximation's squared error
    reweightings: int = 4  # of a fit to counts
    descents: int = 3  # from the best points of a standard curve's grid
    checked_for_outliers: int = 4  # of the best standard curves. An outlier upsets their ranking
    splits: int = 4  # forms tried with a constant per level, in a round
    # Shares of the variance left by the approximations, which say how long to go on.
    nearly_noiseless: float = 0.02
    noiseless: float = 0.0005
    close: float = 0.15  # the share left by a form that is worth following while it improves
    # A law ends the search once it has stood for so many generations, and one more for every so
    # many nats of its length. A longer law is likelier to have a shorter form still to be found.
    exact_patience: tuple[int, float] = (0, 20.0)
    noisy_patience: tuple[int, float] = (2, 10.0)

    # The pool of parents
    pool_size: int = 40
    runners_up: int = 5  # a parent is one of so many of the best within a random length
    parent_lengths: tuple[float, float] = (24.0, 110.0)  # the range of that length
    ageing: float = 0.1  # added to a parent's length for each move that was tried on it
    from_power_law: float = 0.3  # of the first generation's moves start afresh, and fewer later
    resample: float = 4.0  # the sample is drawn again when the squared error falls by this factor
    even_share: float = 0.4  # of a row's chance to be sampled. The rest follows its prediction
    # A new form is snapped only if its errors come near those of the best form that is one move
    # longer than its parent: within a share of what that one gained, plus what chance can do.
    move_length: float = 16.0
    share_of_gain: float = 0.3
    chance_length: float = 6.0
    # A form with this many times the least squared error is wrong, so its errors are not noise.
    # In snapping its exponents, the sample counts only for so many rows.
    wrong_ratio: float = 1.3
    rows_if_wrong: int = 20
    # The best form is not refitted under a noise model that starts out this far behind.
    hopeless_per_row: float = 0.15
    hopeless_in_all: float = 40.0
    scored_per_generation: int = 4  # on all the rows, or three times as many in a small table
    worth_scoring: float = 12.0  # the most that such a form is behind the best on the sample

    # Blocks
    longer_products: int = 300  # drawn at random, since there are too many to list
    most_factors: int = 5  # in such a product
    most_blocks: int = 900  # of the waves, and of the factors. The shortest are kept
    curve_arguments: int = 16
    own_arguments: int = 12  # taken from the parent
    radians: tuple[float, float] = (0.3, 60.0)  # that a wave spans: less is a line, more is noise
    sensible: tuple[float, float] = (0.02, 30.0)  # sizes of g at which f(g) is not just a power
    exponents: tuple[float, float] = (0.2, 4.3)  # the sizes that a new factor's may have
    per_power: float = 1.5  # about the length of each step of that exponent away from 1
    fitted_scale: float = 3.0  # about the length of a free number in an argument
    best_blocks: int = 30  # a block is drawn from so many of the most promising
    places_per_repeat: int = 20  # that a block falls back for each better one of its shape

    # Moves
    # Chances that every exponent of a term is set free. Free numbers can travel far to the right
    # ones, and fixed ones stand out better from noise.
    free_host: float = 0.85
    free_block: float = 0.5
    first_term: float = 0.3  # the extra chance of a move there, since it is often the whole form
    arguments: tuple[float, float] = (0.3, 4.0)  # the root mean square of a new function's argument
    offsets: tuple[float, float] = (0.05, 2.0)  # a new constant, against what it is added to
    short_of_pole: float = 0.8  # 1 + c · g starts at most this share of the way to 0


LAW = LawSettings()


class Parts(NamedTuple):
    """What the search is made of. The ablation switches one off to measure what it does."""

    moves: bool = True
    suggestions: bool = True
    snapping: bool = True
