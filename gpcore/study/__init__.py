"""Studies: their parameters, the runner and its store, statistics, figures and claims."""
