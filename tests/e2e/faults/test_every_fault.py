"""One scenario, broken at each of its calls in turn: the table is right at that moment, and after the next run."""

import random
import re

import pyarrow.parquet
import pytest
from deliveries import DELETE
from deltalake import DeltaTable
from harness import flags, table_exists

FILE_CALLS = "write sync link rename delete mkdir"
SHARES = 8  # of a sweep, so that it can run on several cores
CHECKPOINT = "tableProperty.delta.checkpointInterval"
OPTIONS = {
    "settle": 0,
    CHECKPOINT: 2,
    "tableProperty.delta.deletedFileRetentionDuration": "interval 0 seconds",
    "tableProperty.delta.logRetentionDuration": "interval 0 seconds",
}
BY_KIND = {"path": "*.csv/*", "recordType": 2, "header": "true", "maxFilesPerTrigger": 1}

# Each step: the files written first, the verb or the options of a load, the rows that it adds, and those that go.
STEPS = [
    ({"a.csv": "id\n1\n2\n", "b.csv": "id\n3\n4\n"}, {}, [{1, 2}, {3, 4}], set()),
    ({"a.csv": "id\n1\n2\n5\n6\n", "b.csv": "id,new\n7,x\n8,y\n"}, {}, [{5, 6}, {7, 8}], set()),
    ({}, "optimize", [], set()),
    ({"c.csv": "id\n9\n10\n"}, {}, [{9, 10}], set()),
    ({"c.csv": "id\n11\n12\n", "d/e.csv": "id\n13\n14\n"}, {"onRewrite": "replace"}, [{11, 12}, {13, 14}], {9, 10}),
    ({"f.csv": "id\n15\n16\n"}, {**DELETE, "cleanSource": "move"}, [{15, 16}], set()),
    ({"g.csv": "id\n17\n18\n"}, DELETE, [{17, 18}], set()),
    ({}, "vacuum", [], set()),
    ({}, DELETE, [], set()),
    ({"h.csv": "id,kind\n19,x\n20,y\n21,x\n22,y\n"}, {**DELETE, **BY_KIND}, [{19, 21}, {20, 22}], set()),
]


# A run makes some 14,000 allocations, so they are tried on the fewest runs that do each kind of work.
SHORT_STEPS = [STEPS[0], (STEPS[1][0], {**DELETE, CHECKPOINT: 1}, *STEPS[1][2:]), STEPS[2]]


class Scenario:
    def __init__(self, disk, calls):
        self.disk, self.calls = disk, calls
        self.steps = SHORT_STEPS if calls == "allocate" else STEPS
        self.source, self.table, self.archive = (disk.root / name for name in ("source", "lake/table", "archive"))
        (self.source / "d").mkdir(parents=True)
        if self.steps is STEPS:
            disk.sync(disk.root, self.source)

    def ids(self):
        if not table_exists(self.table):
            return []
        files = map(pyarrow.parquet.ParquetFile, DeltaTable(self.table).file_uris())
        return sorted(int(value) for file in files for value in file.read(["id"], use_threads=False)["id"].to_pylist())

    def produce(self, files):
        for name, content in files.items():
            (self.source / name).write_text(content)
        if files and self.steps is STEPS:
            self.disk.sync(self.source, self.source / "d", *(self.source / name for name in files))

    def run(self, verb, **fault):
        if isinstance(verb, str):
            return self.disk.run(verb, self.table, **fault)
        options = {**OPTIONS, **verb}
        if verb.get("cleanSource") == "move":
            options["cleanSource.moveDestination"] = self.archive
        state = self.disk.root / "state"
        return self.disk.run("load", self.source, self.table, "--state", state, *flags(options), **fault)

    def log(self):
        return sorted(self.table.glob("_delta_log/*"))

    def check_midway(self, ids, before, files, deliveries, removed):
        """Nothing twice, nothing in part, and no file gone whose rows are not in the table."""
        assert len(ids) == len(set(ids))
        added = set(ids) - before
        assert added == set().union(*(rows for rows in deliveries if rows & added))
        assert before - set(ids) == (removed if deliveries and deliveries[0] & added else set())
        rows_of_files = [set().union(*deliveries)] if len(files) == 1 else deliveries
        for name, rows in zip(files, rows_of_files, strict=True):
            assert (self.source / name).exists() or rows <= added

    def play(self, after_fault=None, **fault):
        """Returns how many calls were counted before the fault, or in all."""
        expected = set()
        for files, verb, deliveries, removed in self.steps:
            self.produce(files)
            log = self.log()
            done = self.run(verb, calls=self.calls, **fault)
            if struck := 0 < fault.get("at", 0) <= self.disk.calls():
                fault = {}
                if after_fault:
                    after_fault(self)
                ids = sorted(expected) if self.steps is SHORT_STEPS and self.log() == log else self.ids()
                self.check_midway(ids, expected, files, deliveries, removed)
                done = self.run(verb)
            assert done.returncode == 0, done.stdout
            expected = expected.union(*deliveries) - removed
            if struck and self.steps is SHORT_STEPS:
                assert self.ids() == sorted(expected)
                return self.disk.calls()
        assert self.ids() == sorted(expected)
        assert not [path for path in self.source.rglob("*.csv")]
        assert self.steps is SHORT_STEPS or (self.archive / "f.csv").read_text() == STEPS[5][0]["f.csv"]
        return self.disk.calls()


def power_cut(disks):
    """The table, the ledger and the landing zone are on disks of their own: the named ones had written everything back.
    With None, each file and directory outside the landing zone and the archive has its own luck.
    The archive always keeps its files: a real rename into it cannot reach the disk by halves, as a recorded one can."""

    def for_call(number):
        def cut(scenario):
            rng = random.Random(number)

            def survives(path):
                top = path.relative_to(scenario.disk.root).parts[:1]
                if disks is None:
                    return top in [("source",), ("archive",)] or rng.random() < 0.5
                return bool(top) and top[0] in disks

            scenario.disk.cut_power(survives)

        return cut

    return for_call


FAULTS = {
    "error": (FILE_CALLS, "fail", None),
    "full disk": (FILE_CALLS, "full", None),
    "crash": (FILE_CALLS, "crash", None),
    "power cut, nothing written back": (FILE_CALLS, "stop", power_cut(["archive"])),
    "power cut, only the table behind": (FILE_CALLS, "stop", power_cut(["source", "archive", "state"])),
    "power cut, mixed": (FILE_CALLS, "stop", power_cut(None)),
    "no memory": ("allocate", "fail", None),
    "crash at an allocation": ("allocate", "crash", None),
}


def count_calls(make_recorded_disk, calls):
    scenario = Scenario(make_recorded_disk(), calls)
    total = scenario.play()
    assert list(scenario.table.glob("_delta_log/*.checkpoint.parquet")) and total > 100
    assert len(DeltaTable(scenario.table).file_uris()) < len(scenario.steps) - 1, "nothing was compacted"
    return total


def break_at(make_recorded_disk, name, number):
    """False if the scenario ended before that call."""
    calls, effect, after_fault = FAULTS[name]
    scenario = Scenario(make_recorded_disk(), calls)
    try:
        return scenario.play(after_fault and after_fault(number), at=number, effect=effect) >= number
    except Exception as error:
        raise AssertionError(f"{name} at call {number}") from error


def test_each_kind_of_fault_at_one_call(make_recorded_disk):
    rng = random.Random(1)
    totals = {calls: count_calls(make_recorded_disk, calls) for calls in (FILE_CALLS, "allocate")}
    for name, (calls, _, _) in FAULTS.items():
        assert break_at(make_recorded_disk, name, rng.randrange(1, totals[calls] * 9 // 10)), f"{name} never struck"


@pytest.mark.soak
@pytest.mark.timeout(0)
@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("name", FAULTS)
def test_each_kind_of_fault_at_every_call(make_recorded_disk, name, share):
    total = count_calls(make_recorded_disk, FAULTS[name][0])
    for number in range(1 + share, total + 1, SHARES):
        break_at(make_recorded_disk, name, number)
    print(f"{name}: {total} calls")


def test_a_start_without_memory_ends_and_says_so(make_recorded_disk):
    ended = 0
    for number in range(1, 80):
        done = Scenario(make_recorded_disk(), "allocate").run({}, calls="allocate", at=number, effect="fail")
        assert done.returncode == 0 or re.search("^landfs: .*(allocate|memory)", done.stdout, re.M), (number, done)
        ended += done.returncode != 0
    assert ended


def test_the_simulated_power_cut_loses_what_was_not_synced(make_recorded_disk):
    disk = make_recorded_disk()
    for name in ("kept", "hollow", "nameless"):
        (disk.root / name).write_text("old")
        if name == "hollow":
            disk.sync(disk.root)
    disk.sync(disk.root / "kept", disk.root / "nameless")
    (disk.root / "kept").write_text("new")
    disk.cut_power(lambda path: False)
    assert {path.name: path.read_text() for path in disk.root.iterdir()} == {"kept": "old", "hollow": ""}
