"""Word vectors: training them, scoring them and looking words up."""
