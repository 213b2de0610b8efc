"""Zarr arrays and OME-Zarr images, through zarr-python."""
