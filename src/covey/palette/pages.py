"""Which of a picture file's frames are pictures in their own right."""

from PIL import Image
from PIL.ExifTags import Base as Tag

# Bits of TIFF's NewSubfileType that mark a thumbnail or a mask (TIFF 6.0, section 8).
_NO_PAGE = 0b101


def page_numbers(picture: Image.Image) -> list[int]:
    """The pages or frames, counted from 0. A camera's MPO or HEIF is one photo with extras."""
    own = picture.tell()
    if picture.format in ("MPO", "HEIF") or not getattr(picture, "is_animated", False):
        return [own]
    pages = list(range(getattr(picture, "n_frames", 1)))
    if picture.format == "TIFF":
        pages = [page for page in pages if _is_page(picture, page)]
        picture.seek(own)
    return pages or [own]


def _is_page(picture: Image.Image, page: int) -> bool:
    picture.seek(page)
    return not picture.getexif().get(Tag.NewSubfileType, 0) & _NO_PAGE
