"""A regular package, because any `tests` that a wheel has left in site-packages would hide a namespace package."""
