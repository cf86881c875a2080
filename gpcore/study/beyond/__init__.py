"""The study of what goes beyond the papers: MultiAlign, the ensemble, and the open choices."""

from gpcore.study.beyond.study import Beyond

__all__ = ["Beyond"]
