"""Classifying texts by the names or descriptions of classes, without any examples."""
