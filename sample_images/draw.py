"""Draw the sample images: `python sample_images/draw.py`."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

# The feathers outshine their surroundings in every channel, so max pooling invents no colour.
COLOURS = {
    ".": (44, 92, 88),  # Reeds.
    "Y": (255, 220, 104),  # Feathers.
    "w": (228, 172, 96),  # Wing.
    "b": (250, 128, 96),  # Beak.
    "e": (0, 0, 0),  # Eye: the only pure black.
    "~": (26, 52, 90),  # Water.
    "-": (40, 76, 104),  # Ripples.
}
DUCK = """
................
........YYYY....
.......YYYYYY...
.......YYYeYY...
.......YYYYYYbbb
.......YYYYYYbb.
........YYYY....
.Y......YYYY....
.YY..YYYYYYYY...
.YYYYYYYYYYYYY..
.YYYwwwwwwYYYY..
.YYYYwwwwYYYYY..
..YYYYYYYYYYY...
~~~YYYYYYYYY~~~~
~--~~~~~~~~~~--~
~~~~~--~~--~~~~~
"""
GRIDS = {
    "grid4.txt": "1 3 2 0\n4 6 1 1\n2 0 9 5\n7 1 3 8\n",
    "grid7.txt": "2 3 7 4 6 2 9\n6 6 9 8 7 4 3\n3 4 8 3 8 9 7\n7 8 3 6 6 3 4\n"
    "4 2 1 8 3 4 6\n3 2 4 1 9 8 3\n0 1 3 9 2 1 4\n",
}


def duck():
    return Image.fromarray(np.array([[COLOURS[c] for c in row] for row in DUCK.split()], np.uint8))


def harbour():
    """Edges at every angle, thin dark ropes and small bright stars, at an odd size."""
    sky = np.linspace((25, 35, 90), (250, 170, 110), 201).astype(np.uint8)
    image = Image.new("RGB", (385, 257), (20, 60, 110))
    image.paste(Image.fromarray(sky[:, None].repeat(385, axis=1)))
    draw = ImageDraw.Draw(image)
    for star in range(40):
        draw.point((star * 97 % 385, star * star * 13 % 80), "white")
    draw.circle((215, 62), 24, (255, 245, 210))
    for ripple in range(30):
        x, y = ripple * 71 % 370, 206 + ripple * 17 % 48
        draw.line((x, y, x + 22, y), (130, 180, 225))
    for band in range(6):
        y, half = 80 + 20 * band, 13 + 2 * band
        corners = [(320 - half, y), (320 + half, y), (322 + half, y + 20), (318 - half, y + 20)]
        draw.polygon(corners, "white" if band % 2 else (205, 40, 40))
    draw.rectangle((310, 62, 330, 80), (255, 230, 90), (30, 30, 30), 2)
    draw.polygon([(304, 62), (336, 62), (320, 44)], (30, 30, 30))
    draw.polygon([(40, 196), (190, 196), (166, 222), (62, 222)], (110, 60, 30))
    draw.polygon([(118, 70), (118, 186), (178, 186)], (250, 250, 240))
    draw.polygon([(108, 96), (108, 186), (62, 186)], (240, 200, 60))
    draw.line((113, 58, 113, 196), (30, 30, 30), 3)
    draw.line([(40, 196), (113, 58), (190, 196)], (10, 10, 10))
    return image


if __name__ == "__main__":
    folder = Path(__file__).parent
    duck().save(folder / "duck.png")
    harbour().save(folder / "harbour.png")
    for name, text in GRIDS.items():
        (folder / name).write_text(text, newline="\n")
