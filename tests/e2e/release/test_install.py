"""What `make install` gives, used from where it was installed."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import LANDFS, PATIENCE, ROOT, json_lines, landfs, read_data


def run(*command, **kwargs):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=PATIENCE, **kwargs)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The build under test, installed as it is: `make e2e` has made every file that is copied."""
    prefix, out = tmp_path_factory.mktemp("prefix"), Path(LANDFS).parent
    built = [f"--assume-old={os.path.relpath(path, ROOT)}" for path in (LANDFS, *out.glob("generated/*"))]
    environment = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    run(
        "make",
        "-C",
        ROOT,
        "install",
        f"OUT={os.path.relpath(out, ROOT)}",
        f"PREFIX={prefix}",
        f"HELPER_DIR={prefix}/sbin",
        *built,
        env=environment,
    )
    return prefix


def test_make_names_a_library_that_is_too_old(tmp_path):
    (tmp_path / "sqlite3.pc").write_text("Name: SQLite\nDescription: an old one\nVersion: 3.26.0\n")
    environment = {"PATH": os.environ["PATH"], "PKG_CONFIG_PATH": str(tmp_path)}
    done = subprocess.run(["make", f"OUT={tmp_path}"], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode and "sqlite3 is too old: landfs needs 3.34 or later, and this is 3.26.0" in done.stderr
    assert "CC " not in done.stdout


def test_the_page_of_options_is_current():
    generated = (Path(LANDFS).parent / "generated/options.md").read_text()
    assert (ROOT / "docs/options.md").read_text() == generated, "run `make docs`"


def test_man_pages_render_cleanly_and_name_every_verb_and_option(prefix):
    def render(page):
        done = run("man", "--warnings", "-l", prefix / "share/man" / page, env={**os.environ, "MANWIDTH": "80"})
        assert done.stderr == ""
        return done.stdout

    verbs = re.findall(r"^  ([a-z]+) ", landfs("help").stdout.split("Examples")[0], re.M)
    commands, options = render("man1/landfs.1"), render("man5/landfs.conf.5")
    assert len(verbs) > 15 and [verb for verb in verbs if f"landfs {verb} " not in commands] == []
    assert [
        row["name"] for row in json_lines(landfs("help", "options", "--json").stdout) if row["name"] not in options
    ] == []
    assert "/etc/fstab" in render("man8/mount.landfs.8")


@pytest.mark.parametrize(
    ("line", "expected"),
    [("landfs mou", "mount"), ("landfs wait --ti", "--timeout"), ("landfs load -o inferCol", "inferColumnTypes=")],
)
def test_both_shells_complete(prefix, line, expected):
    words = line.split()
    bash = f"""source {prefix}/share/bash-completion/completions/landfs
        COMP_WORDS=({line}); COMP_CWORD={len(words) - 1}
        _landfs landfs {words[-1]} {words[-2]}; echo "${{COMPREPLY[@]}}" """
    assert run("bash", "-c", bash).stdout.split() == [expected]
    zsh = f"""fpath=({prefix}/share/zsh/site-functions); autoload _landfs; compadd() {{ print -l -- $@ }}
        words=({line}); CURRENT={len(words)}; PREFIX={words[-1]}; _landfs"""
    assert expected in run("zsh", "-fc", zsh).stdout.split()


def test_systemd_accepts_the_unit(prefix):
    unit = prefix / "lib/systemd/system/landfs@.service"
    done = run("systemd-analyze", "verify", unit, env={**os.environ, "MANPATH": str(prefix / "share/man")})
    assert "landfs" not in done.stdout + done.stderr


def test_the_example_configuration_holds_with_every_line_switched_on(prefix, tmp_path):
    example = (prefix / "share/doc/landfs/examples/example.conf").read_text()
    (tmp_path / "all.conf").write_text(re.sub(r"^#(?=[a-z\[])", "", example, flags=re.M))
    (tmp_path / "a.csv").write_text("n\n1\n")
    rows = json_lines(landfs("preview", "-c", tmp_path / "all.conf", "--json", tmp_path / "a.csv").stdout)
    assert [row["n"] for row in rows if "n" in row] == [1]


def test_the_fstab_helper_mounts(prefix, tmp_path):
    landing, bronze = tmp_path / "landing", tmp_path / "bronze"
    landing.mkdir()
    (tmp_path / "main.conf").write_text("table = all\n")
    options = f"rw,nofail,x-systemd.after=a,config={tmp_path}/main.conf,state={tmp_path}/state,settle=0"
    run(prefix / "sbin/mount.landfs", bronze, landing, "-o", options)
    try:
        run("sh", "-c", f"printf 'id\\n1\\n' > {landing}/a.csv")
        run(prefix / "bin/landfs", "wait", landing)
    finally:
        landfs("unmount", landing)
    assert read_data(bronze / "all") == [{"id": "1"}]
