# MultiAlign on SRBench's problems. notebooks/srbench/study.py explains every line.
runs: 1
multi_generations: 25

feynman_laws: null  # all 116
feynman_noise: [0.0, 0.001, 0.01, 0.1]
feynman_rows: 10000

pmlb_tables: null  # all 59
pmlb_folder: null  # in gpcore's cache
pmlb_download: true

small_tables: 400
random_laws: 60
random_law_noise: [0.0, 0.01]
random_law_rows: 1000

# The ablation. `ablated_parts` defaults to all, and `ablation_laws` to every twelfth.
ablation_noise: [0.0, 0.01]
ablation_rows: 300
ablation_datasets: [concrete, diabetes, slump]
