"""Randomised market baskets and their frequent itemsets."""
