"""Palettes beside libimagequant (PyPI's imagequant) and pngquant, which must be on the PATH."""

import io
import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import imagequant
import numpy as np
from PIL import Image
from ssimulacra2 import compute_ssimulacra2

import covey
from bench import datasets
from bench.timing import cells, covey_command, extra_memory, race
from covey.palette.colours import to_points

IMAGES = datasets.DATA / "images"
SETS = {"photos": "kodak", "screenshots": "screens", "transparent art": "alpha"}
LARGE = IMAGES / "large/seeding_by_Clements_Engelhardt.jpg"


def _rgba(contents):
    return np.asarray(Image.open(io.BytesIO(contents)).convert("RGBA"))


def _psnr(before, after):
    """Over a black and a white background, and at most 60 dB."""
    error = np.square(to_points(before) - to_points(after)).sum(axis=2).mean() / 3
    return min(60, 10 * np.log10(255**2 / max(error, 1e-9)))


def _on_grey(contents):
    picture = Image.fromarray(_rgba(contents))
    Image.alpha_composite(Image.new("RGBA", picture.size, "grey"), picture).convert("RGB").save(
        file := io.BytesIO(), "BMP"
    )
    return file


def _pngquant(contents, count, *options):
    return subprocess.run(
        ["pngquant", str(count), *options, "-"], input=contents, capture_output=True, check=True
    ).stdout


def _each_set():
    for name, folder in SETS.items():
        for count in 16, 256:
            yield (
                f"{name}, {count} colours",
                [file.read_bytes() for file in sorted((IMAGES / folder).glob("*.png"))],
                count,
            )


def _gains(gains, digits=2):
    return f"{np.mean(gains):+.{digits}f} ({np.min(gains):+.{digits}f})"


def _by_libimagequant(pixels, count):
    indices, palette = imagequant.quantize_raw_rgba_bytes(
        pixels.tobytes(), *pixels.shape[1::-1], 0, count
    )
    return np.uint8(palette).reshape(-1, 4), np.frombuffer(indices, np.uint8).reshape(
        pixels.shape[:2]
    )


def memory():
    yield "No dithering, time a picture", "Covey", "libimagequant", "Ratio", "PSNR gained, dB"
    for name, files, count in _each_set():
        pictures = [_rgba(file) for file in files]
        plain = [p[..., :3].copy() if p[..., 3].min() == 255 else p for p in pictures]
        times, results = race(
            {
                "Covey": lambda ps=plain, c=count: [covey.quantize(p, c, 0) for p in ps],
                "libimagequant": lambda ps=pictures, c=count: [_by_libimagequant(p, c) for p in ps],
            }
        )
        found = zip(pictures, *results.values(), strict=True)
        gains = [
            min(60, ours.psnr) - _psnr(picture, palette[indices])
            for picture, ours, (palette, indices) in found
        ]
        yield (
            name,
            *cells({peer: spent / len(files) for peer, spent in times.items()}, times),
            _gains(gains),
        )


def sizes():
    yield (
        "Against pngquant",
        "No dithering: size",
        "PSNR, dB",
        "`--effort max`: size",
        "PSNR, dB",
        "Defaults: size",
        "SSIMULACRA2",
    )
    for name, files, count in _each_set():
        row = []
        for settings, options in (
            ({"dither": 0}, ["--nofs"]),
            ({"dither": 0, "effort": "max"}, ["--nofs"]),
            ({}, []),
        ):
            ratios, gains = [], []
            for file in files:
                pair = (
                    covey.quantize(Image.open(io.BytesIO(file)), count, **settings).to_png(),
                    _pngquant(file, count, *options),
                )
                ours, theirs = (
                    _psnr(_rgba(file), _rgba(p))
                    if options
                    else compute_ssimulacra2(_on_grey(file), _on_grey(p))
                    for p in pair
                )
                ratios.append(len(pair[0]) / len(pair[1]))
                gains.append(ours - theirs)
            row += [f"{np.mean(ratios):.3f}", _gains(gains, 2 if options else 1)]
        yield name, *row


def command():
    yield "Work", "Covey", "pngquant", "Ratio"
    with tempfile.TemporaryDirectory() as scratch:
        photos, folder = sorted((IMAGES / "kodak").glob("*.png")), Path(scratch)
        hundred = [shutil.copy(photos[i % 10], folder / f"{i}.png") for i in range(100)]
        Image.open(LARGE).save(large := folder / "large.png", compress_level=1)
        small = shutil.copy(IMAGES / "alpha/leaflet-logo.png", folder)
        for name, files in (
            ("100 photos", hundred),
            ("One of 16 MP", [large]),
            ("One small picture", [small]),
        ):
            for count in 16, 256:
                theirs = [
                    "xargs",
                    "-n",
                    "5",
                    "-P",
                    str(len(os.sched_getaffinity(0))),
                    "pngquant",
                    "--force",
                    str(count),
                ]
                times, _ = race(
                    {
                        "Covey": partial(
                            covey_command,
                            "compress",
                            *files,
                            "--colors",
                            count,
                            "-o",
                            folder / "out",
                            "--force",
                        ),
                        "pngquant": partial(
                            subprocess.run,
                            theirs,
                            input=" ".join(map(str, files)),
                            text=True,
                            check=True,
                        ),
                    }
                )
                yield f"{name}, {count} colours", *cells(times, times)
        peak = extra_memory(
            "", f"covey.run_compress('{large}', '{folder}/out', force=True); before = 0"
        )
        yield "Peak memory of the process at 16 MP", f"{peak:.0f} MB", "", ""


TABLES = {"memory": memory, "sizes": sizes, "command": command}
