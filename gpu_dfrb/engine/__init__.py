"""One run: its inputs, back end, threads, workers and checkpoint."""
