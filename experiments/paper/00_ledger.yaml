reports: reports/paper
