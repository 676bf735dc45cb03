"""From a formula and a frame to arrays, and the same again on new data."""
