"""Writing any field of a document given the others, as Grover does (Zellers et al. 2019)."""
