seed: 0
users: 3000
targets: 100
draws: 10
most_steps: 5
learned_draws: 3
miss_draws: 4
