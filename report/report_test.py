"""`--report` and `--maximize`, as a user runs them. This checks the data, and draws nothing."""

import json
import os
import random
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

MEMFIT = os.environ["MEMFIT"]
RESNET = Path("examples/resnet18.txtpb").absolute()
OPAQUE = Path("examples/opaque.txtpb").absolute()
BLOCK = ["name", "role", "family", "begin", "end", "offset", "bytes", "values", "segments"]
HEADER = "id,lower,upper,size,alignment,offset,gaps\n"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.delenv("BUILD_WORKING_DIRECTORY", raising=False)
    monkeypatch.chdir(tmp_path)


def memfit(*arguments, status=0):
    command = [MEMFIT, *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout) if result.stdout else result.stderr


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.scripts = [], []
        self.feed(Path("page.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, attributes))

    def handle_data(self, text):
        if self.lasttag == "script" and text.strip():
            self.scripts.append(text)


def report(*arguments, status=0):
    """What the command prints, and the data of its page, with numbers read as JavaScript does."""
    printed = memfit(*arguments, "--report", "page.html", status=status)
    data = json.loads(Page().scripts[0], parse_int=lambda text: int(float(text)))
    for area in data["areas"]:
        area["blocks"] = [dict(zip(BLOCK, row, strict=True)) for row in area["blocks"]]
    return printed, data


def pack(rows, *flags, status=0):
    Path("in.csv").write_text(HEADER + rows)
    return report("pack", "in.csv", *flags, status=status)


def write_graph(*nodes, shape='{ symbol: "n" }'):
    Path("graph.txtpb").write_text(
        f"""format_version: 1 graph {{ outputs {{ name: "y" }}
        inputs {{ name: "x" type {{ dtype: FLOAT32 shape: [{shape}] }} }} {" ".join(nodes)} }}"""
    )
    return "graph.txtpb"


def node(op, inputs, output, **integers):
    attributes = [f'attributes {{ name: "{k}" integer: {v} }}' for k, v in integers.items()]
    return f'nodes {{ op: "{op}" inputs: {inputs} outputs: "{output}" {" ".join(attributes)} }}'


def by_label(figures):
    return {figure["label"]: figure["bytes"] for figure in figures}


@pytest.mark.parametrize("seed", range(5))
def test_live_bytes_and_holders_match_a_count_by_hand(seed):
    rng, rows, held = random.Random(seed), "", []
    for i in range(30):
        lower, size = rng.randrange(-20, 20), rng.randrange(0, 99)
        upper, window = lower + rng.randrange(4, 15), rng.randint(0, size)
        held.append(dict.fromkeys(range(lower, upper), size))
        gaps = f"{lower + 3}-{lower + 4}@0:{window} {lower}-{lower + 2}" * (
            lower >= 0 and window > 0
        )
        held[i] |= {lower: 0, lower + 1: 0, lower + 3: window} if gaps else {}
        rows += f"b{i},{lower},{upper},{size},1,,{gaps}\n"

    def live_bytes(times, without=None):
        return [sum(b.get(t, 0) for i, b in enumerate(held) if i != without) for t in times]

    printed, data = pack(rows, "--effort=0")
    (area,) = data["areas"]
    assert area["loads"] == live_bytes(data["times"][:-1])
    assert area["loads"][area["peakMoment"]] == printed["max_load"]
    assert sum(holder["bytes"] for holder in area["holders"]) == printed["max_load"]
    for holder in area["holders"]:
        assert holder["peakWithout"] == max(live_bytes(range(-20, 40), without=holder["block"]))


def test_large_numbers_stay_exact():
    size, time = 2**61 + 1, 2**63 - 2
    _, data = pack(f"a,{-time},{time},{size},1,,\nb,{time - 1},{time},{size + 2},1,,\n")
    (area,) = data["areas"]
    assert list(map(int, data["times"])) == [-time, time - 1, time]
    assert list(map(int, area["loads"])) == [size, 2 * size + 2]
    assert max(int(b["offset"]) + int(b["bytes"]) for b in area["blocks"]) == int(area["height"])


def test_names_stay_text():
    pack("a,0,1,1,1,,\n")
    plain = Page().tags
    assert not [value for _, pairs in plain for key, value in pairs if key == "src"]
    names = ["</script><img src=x>", "<!--<script>", "'\"\\ &amp; \u2028.", "/*SCRIPT*/"]
    _, data = pack("".join('"{}",0,1,1,1,,\n'.format(n.replace('"', '""')) for n in names))
    assert [block["name"] for block in data["areas"][0]["blocks"]] == names
    assert Page().tags == plain
    path = os.fsdecode(b"<b>\xff.csv")
    Path("in.csv").rename(path)
    assert report("pack", path)[1]["title"] == "<b>\ufffd.csv"


def test_a_table_that_does_not_fit_gets_a_page_that_says_why():
    _, data = pack("a,0,2,64,1,,\nb,1,3,32,1,,\n", "--capacity=80", "-o", "out.csv", status=3)
    assert "at time 1" in data["failure"] and not Path("out.csv").exists()
    assert (data["areas"][0]["height"], data["areas"][0]["capacity"]) == (96, 80)
    _, data = pack("a,0,2,8,1,0,\nb,1,3,8,1,4,\nc,0,1,8,1,,\n", status=3)
    assert [block["offset"] for block in data["areas"][0]["blocks"]] == [0, 4, None]


def test_the_remedies_for_a_table_are_packed():
    _, data = pack("a,0,1,3,2,,\nb,0,1,3,2,,\nc,1,2,1,1,99,\n")
    assert by_label(data["remedies"]) == {"Without the pins": 7}
    _, data = pack("a,0,1,3,2,,\nb,0,1,3,2,,\n")
    assert by_label(data["remedies"]) == {"Without alignment": 6}


def test_empty_inputs_get_a_page():
    assert pack("")[1]["areas"][0]["blocks"] == []
    _, data = report("plan", write_graph(node("Neg", ["x"], "y")), "--dim", "n=0")
    assert not any(area["holders"] for area in data["areas"])


@pytest.mark.parametrize(
    "flags",
    [
        ["--report", "missing/page.html", "-o", "out.binpb"],
        ["--report", "page.html", "-o", "missing/out.binpb"],
        ["--report", "in.csv"],
    ],
)
def test_a_failure_leaves_no_file(flags):
    Path("in.csv").write_text(HEADER)
    memfit("pack", "in.csv", *flags, status=1)
    assert os.listdir() == ["in.csv"] and Path("in.csv").read_text() == HEADER


def test_a_plans_page_has_its_figures_and_remedies_that_hold():
    printed, data = report("plan", RESNET, "--threads=2")
    arena = data["areas"][0]
    assert arena["height"] == printed["arena_bytes"]
    assert arena["height"] == max(block["offset"] + block["bytes"] for block in arena["blocks"])
    assert max(arena["loads"]) == printed["lower_bound_bytes"]
    assert [p["bytes"] for p in data["passes"][1:]] == [p["load_bytes"] for p in printed["passes"]]
    remedies = by_label(data["remedies"])
    remedies.pop("A perfect packing", None)
    assert len(remedies) == 3
    for flags, promised in remedies.items():
        threads = [] if "--threads" in flags else ["--threads=2"]
        assert memfit("plan", RESNET, *threads, *flags.split())["working_bytes"] == promised
    memfit("plan", RESNET, "--threads=2", "--budget", min(remedies.values()) - 1, status=3)


def test_tiles_of_one_value_are_one_family():
    _, data = report("plan", RESNET, "--goal=memory")
    blocks = data["areas"][0]["blocks"]
    tiles = [block for block in blocks if block["values"] and block["values"][0][1]]
    assert len({block["family"] for block in tiles}) < len(tiles) / 2
    assert not [block["name"] for block in blocks if "[" in block["name"]]


def test_a_value_is_kept_alive_by_the_readers_of_its_views_and_joins():
    graph = write_graph(
        node("Softmax", ["x"], "a"),
        node("Exp", ["x"], "b"),
        node("Concat", ["a", "b"], "joined", axis=0),
        node("Transpose", ["joined"], "view"),
        node("MatMul", ["x", "view"], "c"),
        node("MatMul", ["c", "joined"], "d"),
        node("MatMul", ["d", "view"], "e"),
        node("ReduceSum", ["e"], "y"),
        shape="{ extent: 64 }, { extent: 64 }",
    )
    _, data = report("plan", graph, "--without=tiling,ordering")
    values = {t[0]: t for block in data["areas"][0]["blocks"] for t in block["values"]}
    *_, begin, end, parts = values["joined"]
    assert (data["steps"][begin][0], data["steps"][end - 1][0], parts) == ("a", "e", 2)


def test_each_space_has_a_map_and_dynamic_ones_have_no_arena():
    printed, data = report("plan", OPAQUE, "--dim", "frames=8")
    assert [area["name"] for area in data["areas"]] == ["dram", "sram", "outputs"]
    assert sum(area["height"] or 0 for area in data["areas"]) == printed["arena_bytes"]
    _, dynamic = report("plan", OPAQUE, "--dim", "frames=8", "--memory=dynamic")
    assert [area["height"] for area in dynamic["areas"]] == [None] * 3
    assert [a["loads"] for a in dynamic["areas"]] == [a["loads"] for a in data["areas"]]


def test_a_plan_says_that_it_counts_bounded_shapes_at_their_largest():
    graph = write_graph(node("Relu", ["x"], "a"), node("NonZero", ["a"], "y"))
    (note,) = report("plan", graph, "--dim", "n=9")[1]["notes"]
    assert "at their largest" in note


def test_a_mixed_plan_says_what_it_leaves_out():
    graph = write_graph(node("ReduceMax", ["x"], "a"), node("Range", ["a", "a", "a"], "y"))
    (note,) = report("plan", graph, "--dim", "n=9")[1]["notes"]
    assert note.endswith(": y.")


def test_maximize_gives_the_largest_that_fits():
    flags = ["plan", OPAQUE, "--budget=1MiB"]
    printed, data = report(*flags, "--maximize=frames", "-o", "plan.binpb")
    extent = printed["maximized"]["extent"]
    assert printed["maximized"] == {"name": "frames", "extent": extent, "next": extent + 1}
    assert memfit("verify", "plan.binpb")["working_bytes"] == printed["working_bytes"] <= 1 << 20
    assert f"frames={extent}," in data["subtitle"]
    memfit(*flags, "--dim", f"frames={extent}")
    memfit(*flags, "--dim", f"frames={extent + 1}", status=3)


def test_maximize_passes_over_extents_that_the_graph_does_not_take():
    shape = 'constants { name: "shape" dtype: INT64 shape: [2] integers: [-1, 7] }'
    graph = write_graph(shape, node("Reshape", ["x", "shape"], "a"), node("Neg", ["a"], "y"))
    found = memfit("plan", graph, "--budget=4000", "--maximize=n")["maximized"]
    assert (found["extent"], found["next"]) == (994, 1001)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--maximize=frames --budget=100", 3, "with frames=1: no plan fits"),
        ("--maximize=frames", 2, "--budget"),
        ("--maximize=batch --budget=1MiB", 1, "no dimension 'batch'"),
        ("--maximize=frames --budget=1MiB --dim frames=2", 1, "cannot both"),
    ],
)
def test_maximize_refuses(flags, status, message):
    assert message in memfit("plan", OPAQUE, *flags.split(), "--report=page.html", status=status)
    assert os.listdir() == []
