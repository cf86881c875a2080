# The study of what goes beyond the papers. notebooks/beyond/study.py explains its parameters.
runs: 10
datasets: [bioavailability, toxicity, ppb, energy, concrete, airfoil, diabetes, bikes, slump]
target: null
test_size: 0.3
methods: [multi_align, ensemble, stgp, gsgp, esagp2, align, nested_align, nested_align_50]
baselines: [mean, ridge, forest]
multi_generations: 25
n_members: 200
population_size: 100
generations: 200

# Recovering laws. `laws` defaults to all 24.
noise_levels: [0.0, 0.01, 0.1]
law_rows: 300
law_runs: 2

# Word similarity: the evaluations that a search may spend.
budgets: [1000, 7500, 25000, 100000]
