seed: 0
users: 0  # as many as the real sets have
draws: 10
