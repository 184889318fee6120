seed: 0
p: 0.5
q: 0.97
largest_matrix: 9
largest_size: 20
repeats: 3
baskets: 5000
