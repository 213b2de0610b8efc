"""Views for a slide."""
