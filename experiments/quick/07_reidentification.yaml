seed: 0
users: 400
targets: 40
draws: 3
most_steps: 5
