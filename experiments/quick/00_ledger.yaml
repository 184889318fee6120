reports: reports/quick
