"""What the first release stored (ledger, spool, journal, manifests and tables), opened by today's program."""

import fcntl
import os
import subprocess

import fixture_mount
import harness
import pytest
from deliveries import DELETE, csv, ids, lose_ledger, move_to, states, visible
from harness import ROOT, eventually

RELEASE = "198ba0d"


@pytest.fixture(scope="session")
def released_program():
    """Built from the project's history, once."""
    folder = ROOT / "build" / f"release-{RELEASE}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "landfs").exists():
            sources = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout
            subprocess.run(["tar", "-x"], cwd=folder, input=sources, check=True)
            make = ["make", "-s", "CFLAGS=-O0", "WARNINGS=", "build/landfs"]
            subprocess.run(make, cwd=folder, env={"PATH": os.environ["PATH"]}, check=True)
            (folder / "build/landfs").rename(folder / "landfs")
    return str(folder / "landfs")


@pytest.fixture
def release(released_program):
    """Until `release.undo()`, every verb is the released program's."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (harness, fixture_mount):
            patch.setattr(module, "LANDFS", released_program)
        yield patch


pytestmark = pytest.mark.timeout(900)


def upgrade(zone, release, ledger, **options):
    release.undo()
    if ledger == "lost":
        lose_ledger(zone)
    return zone.mount(**options)


@pytest.fixture(params=["kept", "lost"])
def ledger(request):
    return request.param


def test_a_mount_goes_on_from_where_the_release_was_killed(release, zone, ledger):
    archive = zone.base / "archive"
    zone.mount(**move_to(archive)).put("archived.csv", csv(1))
    zone.wait()
    zone.unmount()
    zone.mount(trigger="manual")
    first = {"loaded": 2, "appended": 3, "named": 5, "retracted": 90, "grows": 6, "sent-twice": 7}
    for name, number in first.items():
        zone.put(f"{name}.csv", csv(number))
    zone.put("other/a.json", '{"id":1}\n')
    zone.wait()
    zone.sh("cd $L; echo 4 >>appended.csv; mv named.csv renamed.csv; printf 'id\\n7\\n' >sent-twice.csv")
    zone.verb("retract", zone.dir / "retracted.csv")
    zone.put("failed.csv", b"id,name\n20,caf\xe9\n")
    zone.sh("""sh -c 'exec >"$0"; printf "id\\n21\\n"; kill -9 $$' $L/killed.csv""", status=None)
    zone.wait(status=3)
    # With a manual trigger these stay owed: one in place, and three in the spool.
    for name, number in (("owed", 8), ("overwritten", 9), ("overwritten", 10), ("overwritten", 11), ("deleted", 12)):
        zone.put(f"{name}.csv", csv(number))
        eventually(lambda name=name: states(zone)[f"{name}.csv"] == "ready", name)
    (zone.dir / "deleted.csv").unlink()
    holder = subprocess.Popen(["sh", "-c", 'exec >open.csv; printf "id\\n22\\n"; exec sleep 600'], cwd=zone.dir)
    try:
        eventually(lambda: os.access(zone.underneath / "open.csv", os.F_OK), "the open file")
        with (zone.dir / "open.csv").open("rb") as file:
            eventually(lambda: os.fsync(file.fileno()) or (zone.underneath / "open.csv").stat().st_size, "its bytes")
        zone.kill()
    finally:
        holder.kill()
        holder.wait()
    assert ids(zone) == list(range(1, 8))
    assert len(list((zone.underneath / ".landfs/spool").glob("*.note"))) == 3

    upgrade(zone, release, ledger).wait(status=3)
    assert (ids(zone), ids(zone, "other")) == (list(range(1, 13)), [1])
    stopped = {path: state for path, state in states(zone).items() if state in ("failed", "incomplete")}
    assert stopped == {"failed.csv": "failed", "killed.csv": "incomplete", "open.csv": "incomplete"}

    zone.sh("cd $L; echo 13 >>grows.csv; echo 14 >>renamed.csv; printf 'id\\n2\\n' >loaded.csv")
    zone.put("archived.csv", csv(1))
    zone.verb("retry", zone.dir / "failed.csv", "-o", "encoding=latin1")
    zone.verb("release", zone.dir / "killed.csv", zone.dir / "open.csv")
    zone.verb("retract", zone.dir / "appended.csv")
    zone.wait()
    zone.verb("verify", zone.dir)
    expected = [1, 2, *range(5, 15), 20, 21, 22]
    assert ids(zone) == expected
    assert (visible(archive), list((zone.underneath / ".landfs/spool").iterdir())) == (["archived.csv"], [])

    # The table now has manifests of both programs.
    zone.unmount()
    lose_ledger(zone)
    zone.restart(**DELETE).wait()
    assert (ids(zone), visible(zone.dir)) == (expected, ["appended.csv", "retracted.csv"])


def test_a_load_goes_on_from_the_release_s_folded_manifests(release, source, ledger):
    for number in range(50):
        source.put(f"{number}.csv", csv(number))
    source.put("cut.csv", "id\n5")
    source.load(maxFilesPerTrigger=1)
    assert list(source.table.glob("_landfs/*/*.zst"))
    release.undo()
    if ledger == "lost":
        lose_ledger(source)
    (source.dir / "0.csv").rename(source.dir / "zero.csv")
    source.put("1.csv", csv(1, 51))
    source.put("cut.csv", csv(50))
    source.load()
    assert ids(source) == list(range(52))
