"""Each module has `CASES`: a list of `Race` and `Figure`."""
