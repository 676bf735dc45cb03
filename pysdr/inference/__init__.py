"""Tests and resampling, on arrays, for any method that supports them."""
