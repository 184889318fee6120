seed: 0
users: 750
draws: 3
