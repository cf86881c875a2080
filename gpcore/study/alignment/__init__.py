"""The study of "A Multiple Expression Alignment Framework for Genetic Programming"."""

from gpcore.study.alignment.study import Alignment

__all__ = ["Alignment"]
