"""old_bugs.py OBJECT...: puts bugs of the past back into the core, one at a time. The simulator must find each.
The objects are the simulator's. `make sim-old-bugs` passes the commands to build it in COMPILE and LIBRARIES."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

HISTORIES = 100_000

# What went wrong, the file, and the text that prevents it with what takes its place.
BUGS = [
    (
        "A whole version that was replaced within `settle` was dropped",
        "state/intake/loss.c",
        ("(is_replaced || is_undated ||", "(is_undated ||"),
    ),
    (
        "Equal lines that `>>` added after clean-up were taken for a duplicate",
        "state/intake/writes.c",
        ("writer->appends ? CHANGE_RESUMED : CHANGE_WRITTEN", "CHANGE_WRITTEN"),
    ),
    (
        "The lines of an open log were lost when it was compressed and deleted",
        "state/intake/names.c",
        ("open && !open->job && open->is_tailed &&", "false && open &&"),
    ),
    (
        "A version that its producer had synced went to the spool unsynced",
        "state/intake/loss.c",
        (".needs_sync = version->synced || was_on_disk,", ".needs_sync = was_on_disk,"),
    ),
    (
        "A file that a crash had put in doubt was lost to the next one of its name",
        "state/model/delivery.c",
        ("delivery->stage == STAGE_IN_DOUBT &&", "false &&"),
    ),
    (
        "A closed file that a failing ledger never heard of was overwritten unsaved",
        "state/intake/loss.c",
        ("if (is_covered || !path ||", "if (true || is_covered || !path ||"),
    ),
    (
        "A file that was cut off loaded once the ledger was lost",
        "state/core/journal.c",
        ("bool matters = note.doubt ||", "bool matters ="),
    ),
    (
        "The files of a job that was running at a crash loaded without the ledger",
        "state/core/journal.c",
        ("note.doubt || note.job ||", "note.doubt ||"),
    ),
    (
        "A file that was renamed while the ledger was lost loaded twice",
        "state/core/history.c",
        ("if (load->file_key != key_of_file(&load->file))", "if (false)"),
    ),
    (
        "A rotated copy of a log loaded beside the log",
        "state/core/history.c",
        ("logs = log_names_of(inquiry.stem, &core->scratch);", "logs = {0};"),
    ),
    (
        "A loaded file that was compressed loaded again",
        "state/model/log_names.c",
        ("else if (endings < end)", "else if (false)"),
    ),
    (
        "A file that was copied and then removed loaded twice",
        "state/intake/readiness.c",
        ("if (!is_gone)", "if (is_gone || !is_gone)"),
    ),
    (
        "An open file whose writes went past the keeper loaded unfinished when it was deleted",
        "state/intake/names.c",
        ("writes_notice_unseen(core, open, file);", "(void)0;"),
    ),
    (
        "A file that was open at a crash, and was then renamed and deleted, was held back",
        "state/intake/writes.c",
        ("if (is_behind || delivery.number < core->trust.trusted_from)", "if (false)"),
    ),
    (
        "On a first load, a file that had grown loaded beside its older compressed copy",
        "state/loading/gather.c",
        ("if (is_head && history_older_copy(", "if (core->trust.has_loads && is_head && history_older_copy("),
    ),
]

# These show only between two slices of long work. Each ends with the size of a slice.
SLICED_BUGS = [
    (
        "A listing never ended while many settling files were open and unchanged",
        "state/intake/readiness.c",
        ("is_ahead ? delivery->due :", "false ? delivery->due :"),
        1,
    ),
    (
        "A file loaded twice after a fault of the ledger within the first commit",
        "state/dispatch/core.c",
        ("trust->had_deliveries = trust->has_loads = true;", "trust->had_deliveries = true;"),
        1,
    ),
    (
        "A version stayed held behind another that was let go just after it",
        "state/ledger/rows.c",
        ("if (delivery->stage == STAGE_AWAITS_DECISION)", "if (false)"),
        2,
    ),
    (
        "A rotated copy that had been given a new number repeated its log's lines",
        "state/core/history.c",
        ("if (delivery->arrived_as)", "if (false)"),
        3,
    ),
]


def build(objects, source, change, folder):
    text = Path(source).read_text()
    assert text.count(change[0]) == 1, f"{source} no longer has `{change[0]}` once; say here what prevents that bug now"
    (folder / "changed.c").write_text(text.replace(*change))
    others = [path for path in objects if not path.endswith(source[:-1] + "o")]
    command = f"{os.environ['COMPILE']} -w {folder}/changed.c {shlex.join(others)} {os.environ['LIBRARIES']}"
    subprocess.run([*shlex.split(command), "-o", folder / "sim"], check=True)


def main():
    missed = 0
    os.environ.pop("SIM_ALL", None)  # one violation is enough
    for story, source, change, slice_size in [(*bug, 0) for bug in BUGS] + SLICED_BUGS:
        os.environ["SIM_SLICE"] = str(slice_size)
        with tempfile.TemporaryDirectory() as name:
            build(sys.argv[1:], source, change, Path(name))
            done = subprocess.run([f"{name}/sim", "1", str(HISTORIES)], capture_output=True, text=True)
        found = re.search(r"^seed \d+: .*", done.stdout, re.MULTILINE)
        missed += not found
        print(f"{story}\n    {found[0] if found else 'NOT FOUND'}", flush=True)
    return missed > 0


sys.exit(main())
