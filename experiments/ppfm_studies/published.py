"""The papers' own data and figures, which the notebooks and tests compare with."""

import pandas as pd

# Cheng, Xu and Dan (2015). Table 1: the worked example, mined at 37.5%.
TABLE_1 = [
    [1, 2, 3, 5, 10],
    [3, 4, 5, 10, 11],
    [4, 5, 6, 7, 10, 11],
    [1, 5, 6, 8, 10],
    [1, 2, 3],
    [4, 5],
    [10, 11],
    [6, 7, 8, 9],
]
TABLE_2 = {
    1: "10011000",
    2: "10001000",
    3: "11001000",
    4: "01100100",
    5: "11110100",
    6: "00110001",
    7: "00100001",
    8: "00010001",
    9: "00000001",
    10: "11110010",
    11: "01100010",
}
TABLE_3_COUNTS = [3, 2, 3, 3, 5, 3, 2, 2, 1, 5, 3]
TABLE_3_FREQUENT = [1, 3, 4, 5, 6, 10, 11]

# Run times, in no stated unit, by minimum support in per cent.
TABLE_4 = pd.DataFrame(
    {
        "support": [0.25, 0.5, 0.75, 1.0, 1.25, 1.5],
        "Apriori": [1156, 520, 359, 299, 270, 248],
        "EMASK": [104276, 15570, 2876, 547, 252, 166],
        "BEMASK": [4415, 1351, 1102, 858, 796, 792],
    }
).set_index("support")
TABLE_5 = pd.DataFrame(
    {
        "support": [1.0, 1.5, 2.0, 2.5, 3.0],
        "EMASK": [67901, 23417, 10069, 4048, 1196],
        "BEMASK": [2075, 995, 621, 549, 435],
    }
).set_index("support")

# Rizvi and Haritsa (2002), in per cent, by p. The first is at support 0.01 and a = 0.9.
MASK_PRIVACY = {0.5: 89, 0.7: 88, 0.8: 87, 0.9: 83, 0.95: 76}
MASK_PRIVACY_OF_ONES_ON_BMS1 = {0.9: 89, 0.7: 97}
# BMS-WebView-1 ten times over, p = 0.9, support 0.25%, from one random distortion.
MASK_ERRORS_ON_BMS1 = {
    "size": [1, 2, 3, 4],
    "true": [249, 239, 73, 4],
    "rho": [5.89, 3.87, 2.60, 1.41],
    "sigma_minus": [4.02, 6.69, 10.96, 0.0],
    "sigma_plus": [2.81, 7.11, 9.59, 25.0],
}
