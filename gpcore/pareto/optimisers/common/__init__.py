"""The parts that the optimisers share."""
