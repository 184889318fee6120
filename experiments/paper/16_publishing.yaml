seed: 0
generated: T8I4D30KN250
epsilons: [0.5, 1.0, 3.0]
draws: 5
audit_runs: 100
