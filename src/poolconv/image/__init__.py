"""What an image is, for engine and formats alike: its header, its frames, its axes."""
