"""Multi-objective symbolic regression: a genome, three objectives and ten optimisers."""
