"""Runs the manual's commands and its Python, each page's in order in a folder of its own."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import memfit  # noqa: F401  Found by a relative path, so before the folder changes.
import onnx.parser
import pytest

ROOT = Path.cwd()
MODEL = """<ir_version: 10, opset_import: ["" : 21]>
g (float[batch, length] x) => (float[batch, length] y) { e = Exp(x) y = Softmax(e) }"""


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / "docs" / page).read_text(), re.M | re.S)


def run(line):
    words = shlex.split(line, comments=True)[1:]
    return subprocess.run([os.environ["MEMFIT"], *words], capture_output=True, text=True)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """With the files that the pages speak of."""
    monkeypatch.chdir(tmp_path)
    Path("examples").symlink_to(ROOT / "examples")
    Path("buffers.csv").write_text(dict(blocks("packing.md"))["csv"])
    onnx.save(onnx.parser.parse_model(MODEL), "model.onnx")


@pytest.mark.parametrize("page", ["getting-started", "packing", "python", "report", "shapes"])
def test_a_page_runs(page):
    names, ran = {}, 0
    for language, text in blocks(f"{page}.md"):
        if language == "python" and "to_executorch" not in text:
            exec(text, names)
            ran += 1
        for line in re.findall(r"^memfit .*", text, re.M) if language == "sh" else []:
            done = run(line)
            assert done.returncode == 0, f"{line}: {done.stderr}"
            ran += 1
    assert ran > 0


def test_the_gpu_runs_or_is_named_as_missing():
    done = run(blocks("cuda.md")[0][1])
    assert done.returncode == 0 or (done.returncode == 1 and ": cuda:0: " in done.stderr)


def test_the_refusal_of_a_budget_reads_as_shown():
    command, shown = blocks("memory.md")[0][1].removeprefix("$ ").split("\n", 1)
    done = run(command)
    assert done.returncode == 3
    assert done.stderr.startswith(shown.partition("\n")[0])


@pytest.mark.parametrize("page", sorted(path.name for path in (ROOT / "docs").glob("*.md")))
def test_links_between_pages_lead_somewhere(page):
    text = (ROOT / "docs" / page).read_text()
    for target, anchor in re.findall(r"\]\(([\w-]+\.md)?(?:#([\w-]+))?\)", text):
        headings = re.findall(r"^#+ (.*)", (ROOT / "docs" / (target or page)).read_text(), re.M)
        anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
        assert not anchor or anchor in anchors, f"{target}#{anchor}"
