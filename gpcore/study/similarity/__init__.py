"""The study of "Sustainable Semantic Similarity Assessment"."""

from gpcore.study.similarity.study import Similarity

__all__ = ["Similarity"]
