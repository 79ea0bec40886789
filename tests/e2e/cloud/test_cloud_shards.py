"""One source, split among several processes."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from harness import LANDFS, PATIENCE, ROOT, eventually, json_lines, read_column


def fill(store, count):
    for number in range(count):
        store.put(f"in/{number}.csv", f"n\n{number:03}\n")
    return [f"{number:03}" for number in range(count)]


@pytest.mark.parametrize("kind", ["local", "moto"])
def test_a_changed_number_of_shards_loads_nothing_twice(cloud, kind, tmp_path):
    store, table = cloud.store(kind), tmp_path / "table"
    expected = fill(store, 30)

    def load(shard):
        loader = cloud.loader(store.url("in"), table, "state" + shard.replace("/", "of"))
        loader.load(shard=shard)
        return loader

    first, second = load("0/3").states(), load("1/3").states()
    assert first and second and not first.keys() & second.keys()
    assert len(read_column(table, "n")) == len(first) + len(second) < 30
    load("0/2")
    load("1/2").verb("verify", store.url("in"))
    assert sorted(read_column(table, "n")) == expected

    # The latest version of a path counts, whichever shard loaded it.
    for suffix, shards in (("a", ["0/2", "1/2"]), ("b", ["2/3", "1/3", "0/3"])):
        for number in range(5):
            store.put(f"in/{number}.csv", store.get(f"in/{number}.csv") + f"{suffix}{number}\n".encode())
            expected.append(f"{suffix}{number}")
        for shard in shards:
            load(shard)
    for shard in ("0/1", "1/2"):
        load(shard)
    assert sorted(read_column(table, "n")) == sorted(expected)


def test_files_that_shards_loaded_and_that_were_then_renamed_do_not_load_again_without_shards(cloud, tmp_path):
    store, table = cloud.store("local"), tmp_path / "table"
    expected = fill(store, 10)
    for index in range(2):
        cloud.loader(store.url("in"), table, f"state{index}").load(shard=f"{index}/2")
    for path in list((store.root / "in").glob("*.csv")):
        path.rename(path.with_stem(f"old{path.stem}"))
    cloud.loader(store.url("in"), table).load()
    assert sorted(read_column(table, "n")) == expected


@pytest.mark.parametrize("rival", ["0/2", "0/1", "1/3"], ids=["twin", "whole", "thirds"])
def test_a_shard_that_is_overtaken_before_its_commit_loads_nothing_twice(cloud, s3, rival):
    expected = fill(s3, 24)
    held, release = threading.Event(), threading.Event()

    def hold_first_commit(request, forward):
        if request.method == "PUT" and "_delta_log" in request.path and not held.is_set():
            held.set()
            release.wait(PATIENCE)
        return forward(request)

    s3.proxy.rule = hold_first_commit
    slow = cloud.loader(s3.url("in"), s3.url("table"), "slow")
    process = slow.start(shard="0/2")
    assert held.wait(PATIENCE)
    cloud.loader(s3.url("in"), s3.url("table"), "rival").load(shard=rival)
    release.set()
    assert process.wait(PATIENCE) == 0, slow.log()
    cloud.loader(s3.url("in"), s3.url("table"), "rest").load(shard="1/2")
    assert s3.column("n") == expected


def descendants(pid):
    for task in Path(f"/proc/{pid}/task").glob("*"):
        for child in (task / "children").read_text().split():
            yield int(child)
            yield from descendants(child)


@pytest.mark.soak
def test_spark_runs_the_shards_and_retries_one_that_is_killed(cloud, s3, tmp_path):
    expected = fill(s3, 400)
    commits, held, release = [], threading.Event(), threading.Event()

    def hold_tenth_commit(request, forward):
        reply = forward(request)
        if request.method == "PUT" and request.path.endswith(".json") and not held.is_set():
            commits.append(request)
            if len(commits) >= 10:
                held.set()
                release.wait(PATIENCE)
        return reply

    def backfill(shards):
        options = "--master local[2,3] --conf spark.ui.enabled=false --conf spark.driver.host=127.0.0.1 pyspark-shell"
        python = os.environ.get("SPARK_PYTHON", sys.executable)
        command = [python, ROOT / "packaging/spark_backfill.py", s3.url("in"), s3.url("table"), "--landfs", LANDFS]
        return subprocess.Popen(
            [*command, "--shards", str(shards), "-o", "maxFilesPerTrigger=10"],
            env={**os.environ, "PYSPARK_SUBMIT_ARGS": options, "PYSPARK_PYTHON": python, "SPARK_LOCAL_IP": "127.0.0.1"},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=(tmp_path / "spark.log").open("a"),
            text=True,
        )

    s3.proxy.rule = hold_tenth_commit
    driver = backfill(4)
    cloud.stack.callback(driver.kill)
    eventually(lambda: held.is_set() or driver.poll() is not None, "commits", timeout=600)
    loads = [pid for pid in descendants(driver.pid) if b"\0load\0" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    os.kill(loads[0], signal.SIGKILL)
    release.set()
    said = json_lines(driver.communicate()[0])
    assert driver.returncode == 0 and {line["shard"] for line in said} == {0, 1, 2, 3}
    assert "ended with status -9" in (tmp_path / "spark.log").read_text()
    assert s3.column("n") == expected

    s3.put("in/late.csv", "n\nlate\n")
    assert backfill(3).wait() == 0
    assert s3.column("n") == [*expected, "late"]
