"""Views for a slide. `slides` describes them as drawings; `pixels` and `svg` draw those."""
