"""Unlabelled text for pretraining, as lines that know their document."""

from hf_reprlearn.data.documents.splits import DocumentData, load_document_split, load_document_splits

__all__ = ["DocumentData", "load_document_split", "load_document_splits"]
