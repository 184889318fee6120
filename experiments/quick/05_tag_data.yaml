seed: 0
users: 500
draws: 3
