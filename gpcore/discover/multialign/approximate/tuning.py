"""The numbers that steer stage 2. Guards against rounding error stay beside their code."""

from typing import NamedTuple


class ApproximateTuning(NamedTuple):
    # Rows. Expressions are sought on `search_rows`, which is a setting.
    validated_samples: int = 5  # times `search_rows`: on these, levels and sizes are chosen
    refit_rows: int = 50_000  # for the returned model's coefficients. More hardly move them

    # Effort in a generation, counted in episodes of the local search.
    episodes: int = 14  # on all the rows, near the chosen size
    fold_episodes: int = 2  # on each fold
    first_fold_episodes: int = 4  # in the first generation, when a fold has nothing to build on
    steps: int = 8  # in an episode: about what it takes to regrow two dropped terms
    mutants: int = 128  # in a step: enough that the step's own Python takes little of its time
    progress: float = 0.015  # a smaller relative gain in held-out loss is no progress
    longest_pause: int = 5  # generations skipped. Each one without progress adds one to the pause

    # The choice of size.
    size_ratio: float = 0.8  # between candidate sizes. Closer ones could not be told apart
    reach: int = 20  # the folds search up to twice the chosen size, plus so many nodes
    node_prices: tuple[float, ...] = (1.0, 2.0, 4.0)  # in χ², for pruning. The folds choose one
    linear_node_price: float = 0.1  # for the linear model, which is already shrunk
    worth_growing: float = 0.01  # of the held-out loss: less does not justify a larger formula
    worth_averaging: float = 0.03  # of the explained loss, as the folds' mean is harder to read
    evidence: float = 1.0  # standard errors by which a model must beat a simpler one
    worth_a_product: float = 0.7  # of a sum's loss, for the log link
    no_shrinkage: float = 0.97  # a factor above this comes from clipping, not from overfitting

    # What a term may be.
    longest_term: int = 24  # nodes, so that it fits on a line
    least_novelty: float = 1e-5  # of its variance that no other term has, or weights would cancel
    fewest_rows: int = 10  # from which its variance may come, or it would memorise outliers
    rows_per_term: int = 3  # so that a blend cannot pass through every row

    # New material in a mutant. Its constants are drawn evenly on a log scale, and fitted later.
    variant: float = 0.3  # the probability of each departure from a mutation's usual form
    factor: float = 4.5  # a new constant lies within this factor of its natural size
    radians: float = 20.0  # the most that a wave's argument spans. The least is 1 / `factor`

    # The local search.
    overshoot: float = 1.3  # sizes up to this times the largest are drawn, and then count as it
    highest_price: float = 0.1  # of a node while climbing, in log error
    fitting_gain: float = 0.002  # of the error, that a step in fitting the constants must bring

    # Levels and dates.
    most_levels: int = 400  # in one design. Past it, the factors that explain least are left out
    slope_price: float = 3.0  # in χ² for each node, that a slope for each level must promise
    most_indicators: int = 3  # levels of a factor, for it to interact with other factors
    trend_pieces: int = 5  # of a date's trend, which is piecewise linear
    harmonics: int = 3  # waves a year

    # Clipping.
    margin: float = 0.1  # of the training predictions' range, allowed beyond it on each side
    long_tail: float = 2.5  # a term's range over that of its middle 90%. Normal values have about 2


TUNING = ApproximateTuning()
