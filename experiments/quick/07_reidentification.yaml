seed: 0
users: 300
targets: 40
draws: 3
most_steps: 5
learned_draws: 1
miss_draws: 1
