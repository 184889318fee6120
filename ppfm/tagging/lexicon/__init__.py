"""What tags mean: their spelling, kinds, classes and emotions, from WordNet and YAGO."""
