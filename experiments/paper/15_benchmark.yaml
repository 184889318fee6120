seed: 0
large: [T25I4D1MN1K at 0.25%, T25I4D1MN1K at 1.5%, T50I8D1MN1K at 1%]
small: [T10I4D100KN1K at 0.1%, T20I10D10KN40 at 8%]
repeats: 5
limit: 30.0
small_limit: 4.0
algorithms: 4
streamed: T25I4D20MN1K
shares: [0.1, 0.3, 1.0]
streamed_support: 0.0025
wide: T25I4D2MN300K
wide_patterns: 300000
wide_count: 100
