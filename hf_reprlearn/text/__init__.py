"""Rules about words, characters, tags and windows. Nothing here imports torch, so an export can take it along."""
