"""A photo at 2 to 256 colours: what each doubling costs, and what it buys.

Usage: python examples/photo_colours.py photo.png out
"""

import sys
from pathlib import Path

from PIL import Image

import covey


def main(file, folder):
    Path(folder).mkdir(exist_ok=True)
    with Image.open(file) as photo:
        for bits in range(1, 9):
            picture = covey.quantize(photo, 2**bits, dither=0)
            picture.save(path := Path(folder, f"{2**bits}.png"))
            print(f"{2**bits} colours: {picture.psnr:.1f} dB in {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main(*sys.argv[1:])
