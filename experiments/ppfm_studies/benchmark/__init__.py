"""The harness of notebook 15, which times ppfm beside other miners and states the rules."""
