"""Code that only the notebooks call: trials, paper figures, published values, the benchmark."""
