"""Threads, files and the process: nothing here knows what an image is."""
