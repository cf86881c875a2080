"""What every method shares: `Evolver`, the training set, `Generation`, selection and fronts."""
