seed: 0
baskets: 1000000
patterns: 10000
p: 0.5
q: 0.97
sparse_supports: [0.25, 0.5, 0.75, 1.0, 1.25, 1.5]
dense_supports: [1.0, 1.5, 2.0, 2.5, 3.0]
repeats: 3
sample: 32768
