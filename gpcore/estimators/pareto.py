"""The similarity paper's method. docs/similarity.md describes its settings."""

from collections.abc import Iterator

from gpcore.estimators.base import Evolver
from gpcore.expression.chance import Rng
from gpcore.methods.generation import Checkpoint, Generation
from gpcore.methods.rows import Rows
from gpcore.pareto.front import choose
from gpcore.pareto.search import Formulas, ParetoSettings, pareto_gp


class ParetoGP(Evolver, ParetoSettings):
    """Symbolic regression for three objectives at once: accuracy, size and energy.

    Attributes
    ----------
    front_ : DataFrame
        A row per non-dominated formula. `size`, `energy` and `score` are those of the bare
        `formula`; `model` adds the slope and intercept that fit it to the target.
    model_ : Model
        The front's most accurate model. `gpcore.choose` picks another.
    """

    def search(self, rows: Rows, rng: Rng, resume: Checkpoint | None) -> Iterator[Generation]:
        self._formulas = Formulas(rows, self)
        return pareto_gp(self._formulas, self, rng, resume)

    def _finish(self, generation: Generation, rows: Rows) -> None:
        self.front_ = self._formulas.found(generation.state.state)
        self.model_ = choose(self.front_)
        del self._formulas  # it holds the training rows

    def _n_generations(self) -> int:
        return self._last_generation()
