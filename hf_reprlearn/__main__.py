"""`python -m hf_reprlearn`, which is the `reprlearn` command."""

import sys

from reprlearn_cli import main

sys.exit(main())
