"""`memfit pack` and `memfit verify` on tables, as a user runs them."""

import json
import os
import pty
import random
import signal
import subprocess

import pytest

MEMFIT = os.environ["MEMFIT"]
TABLE = "id,lower,upper,size\na,0,2,64\nb,1,3,32\nc,2,4,64\n"
# Its load is 6, but the alignment leaves no packing below 7.
AWKWARD = "id,lower,upper,size,alignment\na,0,1,3,2\nb,0,1,2,2\nc,0,1,1,2\n"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.delenv("BUILD_WORKING_DIRECTORY", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(TABLE)


def memfit(*arguments, status=0, **options):
    result = subprocess.run([MEMFIT, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == status, result.stderr
    return result


def write_hard_table(path):
    """Equally loaded at every time, and too large to solve."""
    noise = random.Random(1)
    rows = ["id,lower,upper,size"]
    for lane in range(0, 40, 2):
        time = 0
        while time < 2000:
            duration, size = noise.randint(1, 60), noise.randint(1, 9999)
            rows += [f"{lane},{time},{time + duration},{size}"]
            rows += [f"{lane + 1},{time + 1},{time + duration + 1},{10000 - size}"]
            time += duration
    path.write_text("\n".join(rows))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ('a,0,2,4,"5 inch\nb,0,2,4,6 inch"\n', "a quote astray"),
        ("a,0,2,4\nb,1,2,4\nSum,1,4,8\n", "total"),
    ],
)
def test_no_row_is_swallowed_or_made_up(tmp_path, rows, message):
    table = tmp_path / "table.csv"
    table.write_text("id,lower,upper,size,note\n" + rows)
    done = subprocess.run([MEMFIT, "pack", table], capture_output=True, text=True)
    assert done.returncode == 1
    assert message in done.stderr


def test_packs_and_verifies(tmp_path):
    result = json.loads(memfit("pack", "in.csv", "-o", "out.csv", "--json").stdout)
    assert (result["status"], result["height"], result["lower_bound"]) == ("optimal", 96, 96)
    lines = (tmp_path / "out.csv").read_text().splitlines()
    assert [line.rsplit(",", 1)[0] for line in lines] == TABLE.splitlines()
    assert json.loads(memfit("verify", "out.csv", "--json").stdout)["height"] == 96
    assert "capacity 95" in memfit("verify", "out.csv", "--capacity", "95", status=1).stderr
    assert "optimal" in memfit("pack", "out.csv").stdout


def test_takes_minimalloc_flags():
    flags = ["--input=in.csv", "--output=out.csv", "--capacity=1024", "--timeout=1m", "--validate"]
    memfit("pack", *flags, "--canonical_only=false", "--preordering_heuristics=WAT,TAW")
    memfit("verify", "out.csv")


def test_writes_only_the_table_to_standard_output():
    assert len(memfit("pack", "in.csv", "-o", "/dev/stdout").stdout.splitlines()) == 4


def test_resolves_paths_for_bazel_run(tmp_path):
    environment = {**os.environ, "BUILD_WORKING_DIRECTORY": str(tmp_path)}
    memfit("pack", "in.csv", "-o", "out.csv", cwd="/", env=environment)
    assert (tmp_path / "out.csv").exists()


def test_explains_an_overload(tmp_path):
    result = memfit("pack", "in.csv", "-o", "out.csv", "--capacity", "95", "--json", status=3)
    assert json.loads(result.stdout)["status"] == "infeasible"
    assert json.loads(result.stdout)["conflict"]["buffers"] == ["a", "b"]
    for text in ["in.csv", "time 1", "96 bytes", "'a' (line 2)", "'b' (line 3)"]:
        assert text in result.stderr
    assert not (tmp_path / "out.csv").exists()


def test_counts_padding(tmp_path):
    (tmp_path / "in.csv").write_text(AWKWARD)
    assert "need 7 bytes" in memfit("pack", "in.csv", "--capacity", "6", status=3).stderr
    assert json.loads(memfit("pack", "in.csv", "--json").stdout)["height"] == 7


def test_says_unknown_when_it_gives_up(tmp_path):
    write_hard_table(tmp_path / "in.csv")
    load = json.loads(memfit("pack", "in.csv", "--effort=0", "--json").stdout)["max_load"]
    result = memfit("pack", "in.csv", f"--capacity={load}", "--timeout=1ms", "--json", status=3)
    assert json.loads(result.stdout)["status"] == "unknown"
    assert "--timeout" in result.stderr


def test_names_a_bad_row(tmp_path):
    (tmp_path / "in.csv").write_text(TABLE + "\nd,0,two,8\n")
    result = memfit("pack", "in.csv", "-o", "out.csv", "--json", status=1)
    assert "in.csv: line 6, column upper: 'two'" in result.stderr
    assert result.stdout == ""
    assert not (tmp_path / "out.csv").exists()


def test_names_a_clash(tmp_path):
    (tmp_path / "in.csv").write_text("id,lower,upper,size,offset\na,0,2,8,0\nb,1,3,8,4\n")
    assert "'a' (line 2) and 'b' (line 3)" in memfit("verify", "in.csv", status=1).stderr
    assert "pinned" in memfit("pack", "in.csv", status=3).stderr


def test_verify_needs_offsets():
    assert "'a' (line 2) has no offset" in memfit("verify", "in.csv", status=1).stderr


def test_keeps_names_that_are_not_utf8(tmp_path):
    (tmp_path / "in.csv").write_bytes(b"id,lower,upper,size\ncaf\xe9,0,1,8\n")
    memfit("pack", "in.csv", "-o", "out.csv")
    assert b"caf\xe9,0,1,8,0" in (tmp_path / "out.csv").read_bytes()
    result = memfit("pack", "in.csv", "--capacity=1", "--json", status=3, errors="replace")
    assert json.loads(result.stdout)["conflict"]["buffers"] == ["caf\ufffd"]


@pytest.mark.parametrize(
    "flags", ["", "in.csv --capacity=big", "in.csv --timeout=5", "in.csv --threads=0", "in.csv --x"]
)
def test_wrong_usage(flags):
    memfit("pack", *flags.split(), status=2)


def test_shows_progress_and_keeps_the_best_at_an_interrupt(tmp_path):
    write_hard_table(tmp_path / "in.csv")
    screen, terminal = pty.openpty()
    command = [MEMFIT, "pack", "in.csv", "-o", "out.csv", "--timeout=50s", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"lower bound" not in shown:
            shown += os.read(screen, 1000)
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=25)[0])
    os.close(screen)
    assert (process.returncode, result["status"]) == (0, "feasible")
    memfit("verify", "out.csv")
