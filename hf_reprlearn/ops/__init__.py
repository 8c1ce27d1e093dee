"""Algorithms without parameters. Each fast kernel sits beside a plain reference that it is tested against."""
