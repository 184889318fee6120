seed: 0
users: 200
