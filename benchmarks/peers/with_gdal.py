import os
import sys

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "GDAL_NUM_THREADS": "ALL_CPUS"}

import rasterio
import rasterio.shutil
from rasterio.enums import Resampling

JOBS = {"avg4": (4, Resampling.average), "mode": (2, Resampling.mode)}

job, source, target = sys.argv[1:4]
if job == "cog":
    settings = {"compress": "deflate", "level": 1, "resampling": "average", "overview_count": 5}
    rasterio.shutil.copy(source, target, driver="COG", **settings)
    sys.exit()
size, resampling = JOBS[job]
with rasterio.open(source) as given:
    height, width = given.height // size, given.width // size
    samples = given.read(out_shape=(1, height, width), resampling=resampling)
with rasterio.open(target, "w", "GTiff", width, height, 1, dtype=samples.dtype) as result:
    result.write(samples)
