seed: 0
users: 3000
targets: 100
draws: 3
alphas: [0.3, 0.6, 1.0, 3.0]
diameters: [0.8, 0.6]
sigmas: [0.25, 0.5, 0.8, 0.97]
epsilons: [1000.0, 300.0, 100.0, 10.0]
