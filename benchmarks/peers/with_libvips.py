from functools import reduce

import pyvips
from common import main, read_kernel

SETTINGS = {
    ".png": {"compression": 1, "filter": "up"},
    ".jpg": {"Q": 90, "subsample_mode": "off"},
    ".tif": {},
}


def max_pool(image, size):
    """The maximum of shifted crops, then a subsample: several times faster than `rank`."""
    width, height = image.width - size + 1, image.height - size + 1
    rows = reduce(
        pyvips.Image.maxpair, (image.crop(0, y, image.width, height) for y in range(size))
    )
    rows = rows.embed(0, 0, image.width, height + height % 2).subsample(1, 2)
    both = reduce(pyvips.Image.maxpair, (rows.crop(x, 0, width, rows.height) for x in range(size)))
    return both.embed(0, 0, width + width % 2, rows.height).subsample(2, 1)


def correlate(image, kernel, scale=1):
    return image.conv(pyvips.Image.new_from_list(kernel, scale=scale), precision="integer")


def dense(image):
    kernel = [[round(4096 * weight) for weight in row] for row in read_kernel()]
    return correlate(image, kernel, 4096).subsample(2, 2)


def chain(image):
    blurred = image.convsep(pyvips.Image.new_from_list([[1, 2, 1]], scale=4), precision="integer")
    return max_pool(blurred, 3).fliphor()


JOBS = {
    "max": lambda image: max_pool(image, 2),
    "avg": lambda image: image.shrink(2, 2),
    "avg4": lambda image: image.shrink(4, 4),
    "sharpen": lambda image: correlate(image, [[0, -1, 0], [-1, 5, -1], [0, -1, 0]]),
    "dense": dense,
    "chain": chain,
}


def process(job, source, target):
    image = pyvips.Image.new_from_file(source, access="sequential")
    if job == "cog":
        tiles = {"tile": True, "tile_width": 512, "tile_height": 512, "pyramid": True}
        image.tiffsave(target, compression="deflate", level=1, predictor="none", **tiles)
        return
    JOBS[job](image).write_to_file(target, **SETTINGS[target[-4:]])


main(process)
