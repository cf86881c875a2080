"""The alignment paper's methods, a file each, with its settings, its loop and its estimator."""
