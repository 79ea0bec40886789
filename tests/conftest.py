import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import Source

# Each fixture_*.py holds the fixtures of one kind of real part. All are loaded, so those of interop/ import their
# engines only when a fixture runs.
pytest_plugins = [path.stem for path in sorted(Path(__file__).parent.glob("**/fixture_*.py"))]
pytest.register_assert_rewrite(*pytest_plugins)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "interop" or "minio" in item.fixturenames:
            item.add_marker(pytest.mark.interop)
    # The longest first, so that none is left to run alone at the end.
    items.sort(key=lambda item: -sum(mark.kwargs.get("minutes", 0) for mark in item.iter_markers("soak")))


@pytest.fixture
def worker_temp():
    """A folder that a confined worker may write in."""
    folder = Path(tempfile.mkdtemp(prefix="landfs-test-", dir=os.environ.get("TMPDIR", "/var/tmp")))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def sanitizer_reports(worker_temp, monkeypatch):
    """Fails a test in which any process, even a worker that was restarted since, met a sanitizer."""
    reports = worker_temp / "sanitizer"
    reports.mkdir()
    reports.chmod(0o777)
    monkeypatch.setenv("ASAN_OPTIONS", f"log_path={reports}/asan:verify_asan_link_order=0")
    monkeypatch.setenv("UBSAN_OPTIONS", f"log_path={reports}/ubsan:print_stacktrace=1")
    monkeypatch.setenv("TSAN_OPTIONS", f"log_path={reports}/tsan")
    monkeypatch.setenv("G_SLICE", "always-malloc")
    yield
    found = "\n".join(path.read_text(errors="replace") for path in reports.iterdir())
    assert not any(mark in found for mark in ("ERROR: ", "runtime error", "WARNING: ThreadSanitizer")), found


@pytest.fixture(autouse=True)
def state_home(tmp_path_factory, monkeypatch):
    """Takes the place of /var/lib/landfs."""
    home = tmp_path_factory.mktemp("states")
    monkeypatch.setenv("LANDFS_STATE_HOME", str(home))
    return home


@pytest.fixture
def source(tmp_path):
    return Source(tmp_path)


@pytest.fixture(scope="session")
def corpus():
    """Public test files, which are not part of the project."""
    if "LANDFS_CORPUS" not in os.environ:
        assert not os.environ.get("CI"), "CI must set LANDFS_CORPUS"
        pytest.skip("LANDFS_CORPUS is not set")
    return Path(os.environ["LANDFS_CORPUS"])
