"""What every task's data shares: finding and loading splits, holding out validation data, storage and batching."""
