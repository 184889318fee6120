seed: 0
p: 0.5
q: 0.97
largest_matrix: 10
largest_size: 20
repeats: 7
baskets: 100000
