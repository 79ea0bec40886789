"""The recipes of the manual and the README's transcript, run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import LANDFS, PATIENCE, ROOT

RECIPES = re.findall(
    r"^## (.*?)\n.*?^```sh\n(.*?)^```\n\n```text\n(.*?)^```", (ROOT / "docs/recipes.md").read_text(), re.M | re.S
)


@pytest.fixture
def shell(tmp_path):
    """Runs a script in an empty directory, and takes down whatever it leaves mounted there."""
    folder = tmp_path / "recipe"
    folder.mkdir()

    def run(script, **variables):
        path = f"{Path(LANDFS).parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, **variables}
        done = subprocess.run(
            ["bash", "-euc", script], cwd=folder, env=environment, capture_output=True, text=True, timeout=2 * PATIENCE
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    yield run
    for mount in re.findall(rf" ({re.escape(str(folder))}/\S+) ", Path("/proc/self/mounts").read_text()):
        subprocess.run(["fusermount3", "-uzq", mount], timeout=PATIENCE)


def test_every_recipe_is_found():
    assert len(RECIPES) == (ROOT / "docs/recipes.md").read_text().count("\n## ") > 0


@pytest.mark.parametrize(("script", "printed"), [pytest.param(*recipe[1:], id=recipe[0]) for recipe in RECIPES])
def test_a_recipe_prints_what_the_manual_says(shell, request, script, printed):
    variables = {"BRONZE": request.getfixturevalue("s3").url("bronze")} if "$BRONZE" in script else {}
    assert shell(script, **variables) == printed


def test_the_transcript_in_the_readme_is_real(shell):
    lines = re.search(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1].splitlines()
    commands = [line[2:] for line in lines if line.startswith("$ ")]
    printed = shell("\n".join([*commands, "landfs unmount landing"])).splitlines()
    assert [line for line in lines if not line.startswith("$ ") and line not in printed] == []


def test_the_tutorial_is_real(shell):
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.S)
    lines = "".join(blocks).splitlines()
    output = shell("\n".join(line[2:] for line in lines if line.startswith("$ ")))
    printed = iter(output.splitlines())
    for line in (line for line in lines if not line.startswith("$ ")):
        pattern = re.compile(".*".join(map(re.escape, line.split("…"))))
        assert any(map(pattern.fullmatch, printed)), f"{line!r} is not next in:\n{output}"
