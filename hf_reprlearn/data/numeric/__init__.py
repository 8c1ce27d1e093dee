"""Examples that are vectors of numbers: tables, NumPy arrays and IDX files, with or without classes."""

from hf_reprlearn.data.numeric.reading import read_numeric
from hf_reprlearn.data.numeric.rows import Known, NumericRows, Wanted
from hf_reprlearn.data.numeric.splits import NumericData, load_numeric_split, load_numeric_splits

__all__ = ["Known", "NumericData", "NumericRows", "Wanted", "load_numeric_split", "load_numeric_splits", "read_numeric"]
