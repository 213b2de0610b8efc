"""TIFF, with the stacks of ImageJ and OME."""
