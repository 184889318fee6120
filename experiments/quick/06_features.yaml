seed: 0
users: 300
