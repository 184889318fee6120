seed: 0
users: 60
targets: 20
draws: 2
alphas: [0.3, 2.0]
diameters: [0.6]
sigmas: [0.5, 0.97]
epsilons: [1000.0, 10.0]
