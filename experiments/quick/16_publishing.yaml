seed: 0
generated: T6I3D15KN120
epsilons: [1.0, 3.0]
draws: 2
audit_runs: 30
