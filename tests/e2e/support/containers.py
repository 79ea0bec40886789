"""Archives, and the settings that route their parts."""

import io
import tarfile
import zipfile

SECTIONS = """
[members]
path = drop/*/{name}.csv
table = {name}

[sheets]
path = finance/*.xlsx/{sheet}
table = finance_{sheet}

[bank]
path = bank/*/{type}
table = bank_{type}
recordType = 1
"""


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def zipped(members, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return out.getvalue()


def tarred(members, compression="", kind=tarfile.GNU_FORMAT):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode=f"w:{compression}", format=kind) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(as_bytes(content))
            archive.addfile(entry, io.BytesIO(as_bytes(content)))
    return out.getvalue()


def settings_file(folder, text=SECTIONS):
    path = folder / "landfs.ini"
    path.write_text(text)
    return path
