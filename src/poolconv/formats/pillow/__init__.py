"""GIF, BMP, WebP and AVIF, through Pillow."""
