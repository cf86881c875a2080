# A small similarity study, to see that everything runs. Its verdicts mean little.
runs: 3
datasets: [mc30, rg65]
evaluations: 1000
side_runs: 2
exact_size: 5
