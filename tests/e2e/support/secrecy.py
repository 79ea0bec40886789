"""Searching everything that landfs wrote for a value."""

import base64
import gzip
import re

import pyarrow.parquet as pq


def spellings(secret):
    """Also as a message or a saved state might encode it. Base64 has three forms, by the bytes before it."""
    plain = secret.encode()
    forms = [plain, plain.hex().encode(), plain.hex().upper().encode(), secret.encode("utf-16-le")]
    return forms + [base64.b64encode(plain[skip:][: (len(plain) - skip) // 3 * 3]) for skip in range(3)]


def contents(path):
    data = path.read_bytes()
    yield data
    if data[:4] == b"PAR1":
        yield repr(pq.ParquetFile(path).read().to_pylist()).encode()
    if data[:2] == b"\x1f\x8b":
        yield gzip.decompress(data)


def holders(secret, *folders):
    """The files beneath those folders that have it in their names, their bytes or their decoded values."""
    pattern = re.compile(b"|".join(map(re.escape, spellings(secret))))
    files = [path for folder in folders for path in (folder, *folder.rglob("*")) if path.is_file()]
    assert files
    return [path for path in files if secret in str(path) or any(map(pattern.search, contents(path)))]
