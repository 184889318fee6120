seed: 0
baskets: 30000
patterns: 10000
p: 0.5
q: 0.97
sparse_supports: [0.5, 0.75, 1.0, 1.5]
dense_supports: [1.5, 3.0]
repeats: 1
sample: 4096
