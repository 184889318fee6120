seed: 0
generated: T10I4D30KN300
draws: 8
