"""Ways to count candidates. Each is handed to the one level-wise miner."""
