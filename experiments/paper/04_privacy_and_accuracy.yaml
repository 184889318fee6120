seed: 0
generated: T10I4D100KN1K
patterns: 2000
ps: [0.5, 0.7, 0.9]
qs: [0.9, 0.95, 0.97, 0.99]
draws: 5
mask_draws: 40
