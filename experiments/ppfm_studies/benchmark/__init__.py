"""The harness of notebook 15, which times ppfm beside other miners. docs/speed.md has its rules."""
