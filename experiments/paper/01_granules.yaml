seed: 0
p: 0.5
q: 0.97
draws: 20000
copies: 10000
