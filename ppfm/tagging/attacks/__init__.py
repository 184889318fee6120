"""Attacks that find a known person among released accounts."""
