"""Maps as GDAL reads them, beyond GeoTIFF's own tags: side files, and ESRI grids."""
