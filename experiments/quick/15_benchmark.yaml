seed: 0
large: [T25I4D2KN1K at 2%]
small: [T20I10D1KN40 at 28%]
repeats: 1
limit: 3.0
small_limit: 3.0
algorithms: 1
streamed: T25I4D131072N1K
shares: [1.0]
streamed_support: 0.015
wide: T25I4D20KN30K
wide_patterns: 10000
wide_count: 50
