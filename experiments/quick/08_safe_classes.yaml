seed: 0
users: 200
targets: 60
narrow: 0.6
cases: 100
