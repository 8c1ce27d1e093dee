"""Parallel text: its files, its benchmarks, and its batches."""

from hf_reprlearn.data.parallel.pairs import load_parallel_file
from hf_reprlearn.data.parallel.sources import ParallelData, load_parallel_split, load_parallel_splits

__all__ = ["ParallelData", "load_parallel_file", "load_parallel_split", "load_parallel_splits"]
