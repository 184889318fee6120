seed: 0
generated: T8I4D30KN250
epsilons: [1.0, 2.0, 4.0]
draws: 5
audit_runs: 100
