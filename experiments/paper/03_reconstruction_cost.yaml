seed: 0
p: 0.5
q: 0.97
largest_matrix: 12
largest_size: 24
repeats: 3
baskets: 100000
