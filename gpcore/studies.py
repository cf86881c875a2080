"""Each study's own code, which lies beside its notebooks.

`gpcore.studies.NAME.plots` is the file `notebooks/NAME/plots.py`. Under that name it is found from
any working folder, by worker processes, and in an installed wheel.
"""

from gpcore.files import bundled

__path__ = [str(bundled("notebooks"))]
