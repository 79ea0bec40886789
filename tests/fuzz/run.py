"""`make fuzz`: runs each target for a while from seeds that landfs and the public files give, and keeps its corpus."""

import argparse
import base64
import bz2
import gzip
import io
import lzma
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.insert(0, "tests/e2e/support")
import containers
import other_workbooks

FUZZ = Path("build/fuzz")
LARGEST_SEED = 16384
CSV = b'id,text,day\n1,"a ""b""\nc",2027-01-02\n2,,\n'
JSON = b'{"a":1.5e3,"b":[{"c":"\\u00e9"},null],"d":{"e":true}}\n'
DDL = b"a DECIMAL(9,2), `b c` ARRAY<STRUCT<x:INT,y:MAP<STRING,DATE>>> NOT NULL, d.element TIMESTAMP"
LOGS = [
    b'::1 - ann [02/Jan/2027:19:22:08 +0100] "GET /a HTTP/1.1" 200 5 "-" "curl"\n' * 2,
    b'Jan  2 19:22:08 db cron[7]: x\n<13>1 2027-01-02T19:22:08Z db app - - [a b="c"] x\n  more\n',
    b'a=1 b="x \\"y\\"" c\n',
    b"#Version: 1.0\n#Fields: date sc-status x\n2027-01-02 200 -\n#Fields: y\nz\n",
]
COPYBOOK = b"""01 R. 05 N PIC 99. 05 G. 10 A PIC X(2) VALUE 'a'. 88 YES VALUE 'y'.
05 T OCCURS 0 TO 3 DEPENDING ON N OF R. 10 P PIC S9V99 COMP-3.
05 Z PIC S9(3)P SIGN LEADING SEPARATE. 05 FILLER REDEFINES Z. 10 B PIC 9(4) COMP-5 OCCURS 2. 05 F COMP-1.
01 OTHER. 05 X PIC X(3). 05 S PIC S9(9) COMP."""
BLOB_CREATED = (
    b'[{"eventType":"Microsoft.Storage.BlobCreated","subject":"/blobServices/default/containers/lake/blobs/in/a"}]'
)
CLOUD = [
    b'{"Records":[{"eventName":"ObjectCreated:Put","s3":{"bucket":{"name":"lake"},"object":{"key":"in/a%3D+b"}}}]}',
    b'{"Message":"{\\"source\\":\\"aws.s3\\",\\"detail-type\\":\\"Object Created\\",\\"detail\\":{}}"}',
    BLOB_CREATED,
    b'{"type":"Microsoft.Storage.BlobRenamed","data":{"api":"RenameFile","destinationUrl":"https://h/lake/in/%41"}}',
    b'{"eventType":"OBJECT_FINALIZE","bucketId":"lake","objectId":"in/a"}',
    b"<R><EncodingType>url</EncodingType><IsTruncated>true</IsTruncated><NextContinuationToken>t</NextContinuationToken>"
    b'<Contents><Key>in/b+%41</Key><LastModified>2027-01-02T03:04:05.6Z</LastModified><ETag>"e"</ETag><Size>1</Size>'
    b"</Contents><CommonPrefixes><Prefix>in/c/</Prefix></CommonPrefixes></R>",
    b"<R><Blob><Name>in/b</Name><Last-Modified>Sat, 02 Jan 2027 03:04:05 GMT</Last-Modified><Content-Length>1"
    b"</Content-Length><Metadata><hdi_isfolder>true</hdi_isfolder></Metadata></Blob><NextMarker/></R>",
    b"<R><DeleteMarker><Key>in/a</Key><VersionId>3</VersionId></DeleteMarker><Version><Key>in%2Fa</Key>"
    b'<VersionId>2</VersionId><ETag>"e"</ETag></Version><Version><Key>in/ab</Key><VersionId>1</VersionId></Version></R>',
    b"<R><QueueMessage><MessageId>1</MessageId><PopReceipt>r</PopReceipt><MessageText>%s</MessageText></QueueMessage>"
    b"<QueueMessage><MessageId>2</MessageId><PopReceipt>s</PopReceipt><MessageText>%s</MessageText></QueueMessage></R>"
    % (BLOB_CREATED, base64.b64encode(BLOB_CREATED)),
]
WITH_PARTS = [
    gzip.compress(containers.tarred({"a.csv": CSV, "b.json": JSON})),
    containers.zipped({"a.csv": CSV, "b.json": JSON}),
    b'H,1\nD,"two\nlines"\nD,3\n',
    b"title\nid,kind\n1,x\n2,y\nT,2\n",
    b"01abc\r\n02def\r\n01g\r\n",
    "H001D002D003".encode("cp037"),
    b"\0\x08\0\0abcd\0\x07\0\0xyz",
    b"\0\x13\0\0\0\x08\0\0abcd\0\x07\0\0xyz",
    containers.tarred({"a" * 120 + ".csv": CSV, "b.json": JSON})[:4608],
]


def public(*suffixes):
    corpus = Path(os.environ.get("LANDFS_CORPUS", "/nonexistent"))
    return [path.read_bytes() for suffix in suffixes for path in sorted(corpus.rglob(f"*.{suffix}"))]


def zipped(content):
    return containers.zipped({"a.csv": content})


def workbook_parts(workbook):
    """The parts that the target names, in its order."""
    names = re.findall(r'"([\w/\[\].]+\.(?:xml|rels))"', Path("tests/fuzz/excel_fuzz.c").read_text())
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        return b"\0".join(archive.read(name) if name in archive.namelist() else b"" for name in names)


def written_by_landfs():
    with tempfile.TemporaryDirectory() as scratch:
        source, table = Path(scratch, "source"), Path(scratch, "table")
        source.mkdir()
        (source / "a.csv").write_bytes(CSV)
        (source / "b.json").write_bytes(JSON)
        options = ["-o", "settle=0", "-o", "inferColumnTypes=true", "--state", f"{scratch}/state"]
        subprocess.run([os.environ["LANDFS"], "load", source, table, *options], check=True, capture_output=True)
        patterns = {"log": "_delta_log/*.json", "manifest": "_landfs/*/*", "data": "*.parquet"}
        return {name: [path.read_bytes() for path in table.glob(glob)] for name, glob in patterns.items()}


def seeds():
    ours = written_by_landfs()
    packers = (gzip.compress, bz2.compress, lzma.compress, zipped)
    # The first byte of a reader's input chooses its settings.
    readers = {
        "csv": [CSV, *public("csv", "tsv")],
        "json": [JSON, *public("json")],
        "xml": [b'<r><row a="1"><b>x</b><b/></row><row/></r>', *public("xml")],
        "avro": public("avro"),
        "orc": public("orc"),
        "parquet": [*ours["data"], *public("parquet")],
        "excel": [workbook_parts(workbook) for workbook in public("xlsx")],
        "workbook": [
            other_workbooks.SAMPLES["a.xls"],
            other_workbooks.SAMPLES["a.xml"],
            other_workbooks.excel_95(other_workbooks.label(0, 0, b"\xe0")),
            b"\1"
            + re.sub(
                r'repeated="\d{3,}', 'repeated="9', other_workbooks.ods_content(other_workbooks.ODS_ROWS)
            ).encode(),
        ],
        "bzip2": [bz2.compress(text, 1) for text in (CSV, JSON * 40, COPYBOOK + bytes(700))],
        "archive": [zipped(CSV), zipped(gzip.compress(CSV))],
        "text": [CSV, CSV.decode().encode("utf-16"), *(pack(CSV) for pack in packers)],
        "log": LOGS,
        "dump": [b"1\t\\N\ta\\tb\\\nc\n2\t\t\\\\\n\\.\n"],
        "fixed": [b"00000001abc 1234\x12\x3c\n" * 3, b"\0\x0e\0\0\0\x0a\0\0abc\0\x12\x3c" * 2],
        "copybook": [COPYBOOK + b"\0" + b"02ab\x12\x3c\x45\x6d123p\0\1\0\0" * 3],
    }
    return {name: [b"\0" + seed for seed in found] for name, found in readers.items()} | {
        "parts": [bytes([kind]) + seed for kind, seed in enumerate(WITH_PARTS)],
        "json_text": [JSON],
        "delta_log": ours["log"],
        "delta_sql": [
            b"b IN (1, 2) AND g LIKE 'a%' OR abs(e * 2) > d",
            b"date_format(h, 'yyyy-MM') || CAST(f AS STRING)",
        ],
        "manifest": ours["manifest"],
        "ddl": [DDL],
        "cloud": CLOUD,
        "options": [b"schemaHints=" + DDL, b"expect.a=drop a > 1\ncolumn.b=a || 'x'\nlocale=de-DE\nsettle=2h"],
        "pattern": [b"yyyy-MM-dd'T'HH:mm:ss[.SSS][XXX]\n2027-01-02T03:04:05.678+01:00", b"d MMM yy\n2 Jan 27"],
        "conversion": [b"\x001.234,50", b"\x01-12.5e3", b"\x002027-01-02 03:04:05"],
    }


def fuzz(name, its_seeds, seconds):
    corpus = FUZZ / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(its_seeds):
        if len(seed) <= LARGEST_SEED:
            (corpus / f"seed{number}").write_bytes(seed)
    command = [FUZZ / "fuzzers" / f"{name}_fuzz", corpus, f"-max_len={LARGEST_SEED}", "-print_final_stats=1"]
    command.append(f"-artifact_prefix={FUZZ}/{name}-")
    status = spent = 0
    with open(FUZZ / f"{name}.log", "w+") as log:
        # libFuzzer goes by the clock, so on a busy machine it runs again for the rest of its processor time.
        while status == 0 and spent < seconds:
            fuzzer = subprocess.Popen([*command, f"-max_total_time={int(seconds - spent) + 5}"], stderr=log)
            _, status, usage = os.wait4(fuzzer.pid, 0)
            spent += usage.ru_utime + usage.ru_stime
        log.seek(0)
        runs = sum(map(int, re.findall(r"number_of_executed_units: (\d+)", log.read())))
    verdict = "clean" if status == 0 else f"FAILED, see {log.name}"
    print(f"{name}: {verdict}; {runs} inputs in {spent:.0f} s of CPU", flush=True)
    return status == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help="all by default")
    parser.add_argument("--seconds", type=int, default=600, help="of processor time for each target")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="targets at once")
    arguments = parser.parse_args()
    known = seeds()
    targets = arguments.targets or sorted(path.name.removesuffix("_fuzz.c") for path in Path("tests/fuzz").glob("*.c"))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        return 0 if all(list(pool.map(lambda name: fuzz(name, known[name], arguments.seconds), targets))) else 1


if __name__ == "__main__":
    sys.exit(main())
