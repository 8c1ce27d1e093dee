"""Measurements beside other libraries. Without this file, the `benchmarks` of pysbd would hide them."""
