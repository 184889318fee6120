"""Files, frames and lists into coded baskets."""
