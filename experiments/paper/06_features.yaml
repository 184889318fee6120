seed: 0
users: 1500
