"""Changes of a known size. They are made with Pillow and SciPy, and share no code with what measures them."""

import io

import numpy as np
from PIL import Image, ImageEnhance
from scipy import ndimage


def zoomed(pixels, zoom):
    """Return the middle of the picture, enlarged."""
    height, width = pixels.shape[:2]
    left, top = (side * (1 - 1 / zoom) / 2 for side in (width, height))
    box = (left, top, width - left, height - top)
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BICUBIC, box))


def as_jpeg(pixels, quality=90):
    """Return the picture as a JPEG file would give it back."""
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=quality)
    return np.asarray(Image.open(stream))


def changed(pictures, zoom=1, sigma=0, gain=1, red=1, blue=1, saturation=1, deviation=0, seed=0):
    """Return colour pictures after a camera's changes, in the order in which a camera makes them."""
    random = np.random.default_rng(seed)
    results = []
    for pixels in pictures:
        if zoom != 1:
            pixels = zoomed(pixels, zoom)
        if saturation != 1:
            pixels = np.asarray(ImageEnhance.Color(Image.fromarray(pixels)).enhance(saturation))
        values = pixels.astype(np.float32)
        if sigma:
            values = ndimage.gaussian_filter(values, (sigma, sigma, 0))
        values *= np.float32([gain * red, gain, gain * blue])
        if deviation:
            values += deviation * random.standard_normal(values.shape, np.float32)
        results.append(values.round().clip(0, 255).astype(np.uint8))
    return results


def changed_depths(pictures, sigma=0, ratio=1, deviation=0, share=0, seed=0):
    """Return depths after a blur, a scale, noise in m, and the loss of a share of the pixels."""
    random = np.random.default_rng(seed)
    results = []
    for depths in pictures:
        values = ratio * ndimage.gaussian_filter(depths, sigma) + random.normal(0, deviation, depths.shape)
        values[random.random(depths.shape) < share] = 0
        results.append(values.astype(np.float32))
    return results
