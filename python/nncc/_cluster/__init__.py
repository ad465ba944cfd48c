"""Tuning on a Dask cluster. `nncc tune --cluster` runs this package as a program."""
