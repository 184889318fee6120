seed: 0
presets: [delicious, flickr]
generated_users: 2000
asked: 300
rounds: 7
ks: [10, 20]
sigmas: [0.5, 0.8, 0.99]
epsilons: [300.0, 70.0]
diameter: 0.3
alpha: 3.0
