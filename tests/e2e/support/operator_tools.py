"""What tests need in order to act as an operator: a terminal, pasting what was printed, and days gone by."""

import contextlib
import fcntl
import os
import pty
import re
import select
import sqlite3
import struct
import subprocess
import termios
import time

from harness import LANDFS, PATIENCE, eventually, json_lines


def events_in(file):
    text = file.read_text() if file.exists() else ""
    return json_lines(text[: text.rfind("\n") + 1])


def status_of(zone):
    return json_lines(zone.verb("status", zone.dir, "--json").stdout)[0]


def problems(zone):
    return status_of(zone)["problems"]


def commands_in(output):
    """The commands that an output suggests, as they were printed."""
    return [line.strip() for line in output.split("\n") if re.match(r"\s*landfs [a-z]+ .* # ", line)]


def paste(output, verb, about="", extra="", status=0):
    """Gives the shell the first suggested command with this verb that mentions `about`, and returns what it prints."""
    found = [line for line in commands_in(output) if line.startswith(f"landfs {verb} ") and about in line]
    assert found, f"no `landfs {verb}` about {about!r} in:\n{output}"
    command = found[0].rsplit("  # ", 1)[0]
    script = f'landfs() {{ "$0" "$@"; }}; {command} {extra}'
    done = subprocess.run(["bash", "-c", script, LANDFS], capture_output=True, text=True, cwd="/", timeout=PATIENCE)
    assert done.returncode == status, f"{command}: exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def as_user(groups, *command, cwd="/", **env):
    """Runs a command as user 4241. landfs is passed open, because the checkout may be closed to other users."""
    with open(LANDFS, "rb") as program:
        words = [f"/proc/self/fd/{program.fileno()}" if word == "landfs" else word for word in command]
        return subprocess.run(
            ["setpriv", "--reuid=4241", "--regid=4241", f"--groups={groups}", *words],
            pass_fds=[program.fileno()],
            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0", "UBSAN_OPTIONS": "", **env},
            cwd=cwd,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )


class Terminal:
    """One verb running on a pseudo-terminal."""

    def __init__(self, *args, width=80, **env):
        self.fd, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("4H", 24, width, 0, 0))
        env = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
        self.process = subprocess.Popen([LANDFS, *map(str, args)], stdin=inner, stdout=inner, stderr=inner, env=env)
        os.close(inner)
        self.shown = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self.fd)

    def read_until(self, text=None):
        """All that was shown, once it holds `text`, or with none, once the verb has ended."""
        with contextlib.suppress(OSError):
            while text is None or text.encode() not in self.shown:
                assert select.select([self.fd], [], [], PATIENCE)[0], self.shown
                self.shown += os.read(self.fd, 65536)
        assert text is None or text.encode() in self.shown, self.shown
        return self.shown.decode(errors="ignore" if text else "strict").replace("\r\n", "\n")


def on_terminal(*args, **kwargs):
    with Terminal(*args, **kwargs) as terminal:
        return terminal.read_until()


def edit_ledger(state, script):
    with contextlib.closing(sqlite3.connect(state / "ledger.db")) as ledger:
        ledger.executescript(script)


def stay_clear_of_midnight():
    """So that the next minute is all in one day."""
    eventually(lambda: time.time() % 86400 < 86400 - 60, "a minute without midnight")


def let_days_pass(state, days):
    """Moves the daily figures of a stopped source into the past."""
    edit_ledger(
        state, "".join(f"UPDATE {t} SET day = {days} - day; UPDATE {t} SET day = -day;" for t in ("day", "rescue"))
    )


def multiply_deliveries(state, count):
    """Adds copies of a stopped source's first delivery, as many/0/0.csv and so on, a thousand to a folder."""
    with contextlib.closing(sqlite3.connect(state / "ledger.db")) as ledger:
        columns = [row[1] for row in ledger.execute("PRAGMA table_info(delivery)")]
    own = {
        "number": "number - 1 - i",
        "id": "printf('%x-copy', number - 1 - i)",
        "path": "printf('many/%d/%d.csv', i / 1000, i)",
        "inode": "NULL",
    }
    edit_ledger(
        state,
        f"""CREATE TEMP TABLE first AS SELECT * FROM delivery ORDER BY number LIMIT 1;
            WITH RECURSIVE n(i) AS (SELECT {count - 1} UNION ALL SELECT i - 1 FROM n WHERE i > 0)
            INSERT INTO delivery SELECT {", ".join(own.get(name, name) for name in columns)} FROM n, first;
            UPDATE tally SET files = files + {count} WHERE (target, state) = (SELECT target, state FROM first);""",
    )
