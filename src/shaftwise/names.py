"""Comparison and ordering of the names that users type: labels, conditions and files."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=1024)
def normalize_name(text: str) -> str:
    """Return a key that is equal for names that differ only in case, spaces or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).rstrip(".")


def get_natural_sort_key(name: str) -> list[int | str]:
    """Return a key that sorts "900 rpm" before "1200 rpm"."""
    tokens = re.split(r"(\d+)", name)
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)]
