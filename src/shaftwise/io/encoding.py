"""Detection of a text file's encoding."""

# Big5 and CP949 are omitted because they decode the bytes of a Windows-1252 "µm" as a character.
_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "gb18030", "cp932", "euc_kr"),
)


def detect_encoding(content: bytes) -> str:
    """Return the codec for `content`. Rows of ASCII numbers would dilute the evidence.

    >>> detect_encoding("时间,振动\\n0,1\\n".encode("gbk"))
    'gb18030'
    """
    import chardet

    lines = [line for line in content.splitlines(keepends=True) if not line.isascii() or 0 in line]
    result = chardet.detect(b"".join(lines), include_encodings=_CANDIDATES, compat_names=False)
    return result["encoding"] or "utf-8"
