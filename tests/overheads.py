"""Sparing the tests two costs that check nothing: walking a huge heap for garbage, and waiting for a disk."""

import gc
import os

import psutil

_LEAK_LIMIT = 400 * 2**20
_swept_at = None
count_frozen = gc.get_freeze_count


def cut():
    """Make every later collection of garbage walk only what is new, and `fsync` return at once."""
    gc.set_threshold(50_000)
    gc.callbacks.append(_freeze_survivors)
    gc.freeze()
    gc.get_freeze_count = _any_frozen
    os.fsync = _check_descriptor


def _freeze_survivors(phase, info):
    """Every `Trainer.train` asks for a full collection, which takes half a second if it walks all that was imported."""
    if phase == "stop" and info["generation"] == 2:
        gc.freeze()


def _any_frozen():
    """Every command asks whether any object is frozen, and Python would walk millions of them to count them."""
    return 1


def _check_descriptor(descriptor):
    """Only a power cut tells flushed files from others: those of a killed process are whole either way."""
    os.fstat(descriptor)


def sweep():
    """Free the frozen objects that have since become garbage, if the process has grown much since it last did."""
    global _swept_at
    size = psutil.Process().memory_info().rss
    if _swept_at is None or size > _swept_at + _LEAK_LIMIT:
        gc.unfreeze()
        gc.collect()
        _swept_at = psutil.Process().memory_info().rss
