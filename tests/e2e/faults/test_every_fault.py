"""One scenario, broken at each of its calls in turn: the table is right at that moment, and after the next run."""

import random
import re
from collections import Counter, defaultdict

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
        self.last_log, self.live_files = None, []
        self.steps = SHORT_STEPS if calls == "allocate" else STEPS
        self.source, self.table, self.archive = (disk.root / name for name in ("source", "lake/table", "archive"))
        (self.source / "d").mkdir(parents=True)
        disk.sync(disk.root, self.source)

    def ids(self):
        if not table_exists(self.table):
            return []
        log = {path: path.read_bytes() for path in self.log() if path.is_file()}
        if log != self.last_log:  # opening a table costs as much as a load
            self.last_log, self.live_files = log, DeltaTable(self.table).file_uris()
        files = map(pyarrow.parquet.ParquetFile, self.live_files)
        return sorted(int(value) for file in files for value in file.read(["id"], use_threads=False)["id"].to_pylist())

    def produce(self, files):
        for name, content in files.items():
            (self.source / name).write_text(content)
        if files:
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

    def play(self, after_fault=None, first_step=0, **fault):
        """Returns how many calls were counted, from that step on, before the fault or in all."""
        expected = set()
        for step, (files, verb, deliveries, removed) in enumerate(self.steps):
            self.produce(files)
            log = self.log()
            done = self.run(verb, calls=self.calls, **fault) if step >= first_step else self.run(verb)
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
    "error": ("fail", None),
    "full disk": ("full", None),
    "crash": ("crash", None),
    "power cut, nothing written back": ("stop", power_cut(["archive"])),
    "power cut, only the table behind": ("stop", power_cut(["source", "archive", "state"])),
    "power cut, mixed": ("stop", power_cut(None)),
}


def count_calls(make_recorded_disk, calls):
    scenario = Scenario(make_recorded_disk(may_lose_power=False), calls)
    total = scenario.play()
    assert list(scenario.table.glob("_delta_log/*.checkpoint.parquet")) and total > 100
    assert len(DeltaTable(scenario.table).file_uris()) < len(scenario.steps) - 1, "nothing was compacted"
    return total


def break_at(make_recorded_disk, name, number):
    """False if the scenario ended before that call."""
    effect, after_fault = FAULTS[name]
    scenario = Scenario(make_recorded_disk(may_lose_power=bool(after_fault)), FILE_CALLS)
    try:
        return scenario.play(after_fault and after_fault(number), at=number, effect=effect) >= number
    except Exception as error:
        raise AssertionError(f"{name} at call {number}") from error


def find_allocations(make_recorded_disk):
    """The allocations of each step and call stack in landfs, in order. Threads take turns in no fixed order, so each
    is known by its whole stack, with the frames in libraries, and by how often that step has had that stack."""
    count_calls(make_recorded_disk, "allocate")
    scenario, found = Scenario(make_recorded_disk(may_lose_power=False), "allocate"), defaultdict(list)
    for step, (files, verb, _, _) in enumerate(scenario.steps):
        stacks, seen = [], Counter()
        scenario.produce(files)
        with scenario.disk.noting_stacks(stacks):
            assert scenario.run(verb, calls="allocate").returncode == 0
        for whole, own in stacks:
            seen[whole] += 1
            found[step, own].append({"first_step": step, "stack": whole, "at": seen[whole]})
    assert len(found) > 1000, "the stacks were not told apart"
    return found


def choose(allocations, effect, rng):
    """Of those with one stack. Crashes need far fewer: no code handles them, and most failures end the process too."""
    if effect == "crash":
        return [rng.choice(allocations)] if rng.random() < 0.25 else []
    if len(allocations) <= 4:
        return allocations
    return [allocations[0], *rng.sample(allocations[1:-1], 2), allocations[-1]]


def break_allocation(make_recorded_disk, effect, allocation):
    """False if this run did not make that allocation."""
    scenario = Scenario(make_recorded_disk(may_lose_power=False), "allocate")
    try:
        return scenario.play(effect=effect, **allocation) >= allocation["at"]
    except Exception as error:
        raise AssertionError(f"{effect} at {allocation}") from error


def test_each_kind_of_fault_at_one_call(make_recorded_disk):
    rng, total = random.Random(1), count_calls(make_recorded_disk, FILE_CALLS)
    for name in FAULTS:
        assert break_at(make_recorded_disk, name, rng.randrange(1, total * 9 // 10)), f"{name} never struck"


@pytest.mark.parametrize("effect", ["fail", "crash"])
def test_a_fault_at_one_allocation(make_recorded_disk, effect):
    tries = random.Random(effect).sample(list(find_allocations(make_recorded_disk).values()), 10)
    assert any(break_allocation(make_recorded_disk, effect, allocations[0]) for allocations in tries)


@pytest.mark.soak
@pytest.mark.timeout(0)
@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("name", FAULTS)
def test_each_kind_of_fault_at_every_call(make_recorded_disk, name, share):
    total = count_calls(make_recorded_disk, FILE_CALLS)
    for number in range(1 + share, total + 1, SHARES):
        break_at(make_recorded_disk, name, number)
    print(f"{name}: {total} calls")


@pytest.mark.soak
@pytest.mark.timeout(0)
@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("effect", ["fail", "crash"])
def test_a_fault_at_the_allocations_of_each_stack(make_recorded_disk, effect, share):
    struck = [
        break_allocation(make_recorded_disk, effect, allocation)
        for (_, own), allocations in find_allocations(make_recorded_disk).items()
        if (own >> 32) % SHARES == share
        for allocation in choose(allocations, effect, random.Random(own))
    ]
    print(f"{effect}: {sum(struck)} of {len(struck)} struck")
    assert sum(struck) > 0.9 * len(struck)


def test_a_start_without_memory_ends_and_says_so(make_recorded_disk):
    ended = 0
    for number in range(1, 80):
        scenario = Scenario(make_recorded_disk(may_lose_power=False), "allocate")
        done = scenario.run({}, calls="allocate", at=number, effect="fail")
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
