seed: 0
presets: [delicious]
generated_users: 150
asked: 60
rounds: 1
ks: [10]
sigmas: [0.5, 0.97]
epsilons: [20.0]
diameter: 0.3
alpha: 3.0
