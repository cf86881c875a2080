"""Self-configuring alignment. docs/beyond.md describes the method."""

from collections.abc import Iterator

import numpy as np

from gpcore.estimators.base import Evolver
from gpcore.expression.chance import Rng
from gpcore.expression.forest import plant
from gpcore.expression.reductions import dot
from gpcore.methods.generation import Checkpoint, Generation
from gpcore.methods.multi.search import MultiGeneration, MultiSettings, Option, multi_align
from gpcore.methods.rows import Rows
from gpcore.pareto.front import front_table


class MultiAlign(Evolver, MultiSettings):
    """A least-squares blend of short expressions, whose number is chosen from the training rows.

    Parameters
    ----------
    generations : int
        The search's effort. It ends sooner if it finds an exact law.
    max_size : int
        The most nodes that the printed model may have.
    max_terms : int or None
        The most expressions in the blend.
    operators : sequence of str
    search_rows : int
        Expressions are sought on a sample of this many rows.

    Attributes
    ----------
    front_ : DataFrame
        The models that trade training RMSE against size and energy. `validation_rmse` is what
        cross-validation expects of each on new rows, and `chosen` marks `model_`.
    """

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        return multi_align(rows, self, rng, resume)

    def _finish(self, generation: Generation, rows: Rows) -> None:
        assert isinstance(generation, MultiGeneration)
        self.model_ = generation.model
        options = [
            Option(self.model_, generation.notes["validation_share"]),
            *generation.alternatives(),
        ]
        models = [option.model for option in options]
        scores = np.array([rows.errors(model.tree)[0] for model in models])
        sizes = np.array([model.size for model in models])
        spread = rows.errors(plant([[dot(rows.target, rows.shares)]]))[0]
        # A model that beats the pick on the training rows at no greater size was judged to overfit.
        kept = np.r_[0, np.flatnonzero((scores > scores[0]) | (sizes > sizes[0]))]
        self.front_ = front_table(
            [models[i] for i in kept],
            scores[kept],
            sizes[kept],
            "rmse",
            terms=[len(models[i].weights) for i in kept],
            validation_rmse=[spread * options[i].validation ** 0.5 for i in kept],
            chosen=kept == 0,
        )
