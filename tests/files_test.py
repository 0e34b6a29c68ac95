"""Tests reading unusual files and those of earlier releases, and writing outputs safely."""

import json
import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from program import (
    ENCODINGS,
    GRAPH,
    assert_close,
    assert_same_bits,
    feed,
    floats,
    in_scratch_folder,  # noqa: F401
    memfit,
    node,
    refusal,
    report,
    run,
    save_identity,
    save_network,
    save_onnx,
)

FROZEN = Path("tests/frozen").absolute()


# Reading.


@pytest.mark.parametrize("encoding", ["txtpb", "json"])
def test_text_from_windows_under_any_name(encoding):
    inputs = dict(x=floats(2, 3), z=floats(2, 1))
    path = Path(f"мои модели/網 (1).{encoding.upper()}")
    path.parent.mkdir()
    report("convert", "graph.txtpb", "-o", path)
    path.write_text(path.read_text(), "utf-8-sig", newline="\r\n")
    assert_same_bits(run(path, **inputs), run("graph.txtpb", **inputs))


def test_nodes_in_any_order():
    model, x = save_network(), floats(1, 3, 7, 6)
    expected = run("model.onnx", x=x)
    model.graph.node.reverse()
    onnx.save(model, "model.onnx")
    assert_close(run("model.onnx", x=x), expected)


def test_npy_headers_of_other_writers():
    save_identity()
    for header in [
        '{"shape": (2L, 3L), "fortran_order": False, "descr": "=f4"}',
        "{ 'descr' : 'f4' , 'fortran_order' : False , 'shape' : ( 2, 3, ) , }",
    ]:
        start = b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header.encode()
        Path("lr=0.1.npy").write_bytes(start + floats(2, 3).tobytes())
        assert_same_bits(run("same.txtpb", "--input", "lr=0.1.npy"), [floats(2, 3)])


def test_a_length_of_zero_is_no_length():
    save_onnx(
        [node("Neg", "w", "y")],
        {},
        "y",
        {"w": floats(3)},
        save_as_external_data=True,
        size_threshold=0,
    )
    model = onnx.load("model.onnx", load_external_data=False)
    (length,) = (each for each in model.graph.initializer[0].external_data if each.key == "length")
    length.value = "0"
    Path("model.onnx").write_bytes(model.SerializeToString())
    assert_same_bits(run("model.onnx"), [-floats(3)])


def test_weights_past_four_gibibytes_into_a_side_file():
    offset, w = 5 << 30, np.float32([1, -2, 0.5])
    with open("sparse", "wb") as file:
        file.seek(offset)
        file.write(w.tobytes())
    side_file = f'side_file {{ path: "sparse" offset: {offset} }}'
    Path("far.txtpb").write_text(GRAPH.replace("reals: [1, -2, 0.5]", side_file))
    inputs = dict(x=floats(2, 3), z=floats(2, 1))
    assert_same_bits(run("far.txtpb", **inputs), run("graph.txtpb", **inputs))
    Path("sparse").unlink()


@pytest.mark.parametrize("name", ["model", "model.bin", "model.pb", "model.v1.2"])
@pytest.mark.parametrize("source", ["onnx", *ENCODINGS])
def test_under_any_other_name_the_contents_give_the_format(source, name):
    save_network()
    x = floats(1, 3, 7, 6)
    expected = run("model.onnx", x=x)
    if source != "onnx":
        report("plan", "model.onnx", "--dim=batch=1", "-o", f"model.{source}")
    Path(f"model.{source}").rename(name)
    assert_same_bits(run(name, x=x), expected)


def test_onnx_from_a_pipe():
    model = save_onnx([node("Neg", "w", "y")], {}, constants={"w": floats(50_000)})
    command = [os.environ["MEMFIT"], "run", "/dev/stdin", "--output-dir=out"]
    subprocess.run(command, input=model.SerializeToString(), capture_output=True, check=True)
    assert_same_bits([np.load("out/y.npy")], [-floats(50_000)])


@pytest.mark.parametrize(
    "contents, words",
    [
        (b"", "the file is empty"),
        (b"<html>Not found</html>", "neither an ONNX model nor a memfit graph"),
        (b"PK\3\4" + bytes(99), "neither an ONNX model nor a memfit graph"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (GRAPH.encode("utf-16"), "save it as UTF-8"),
        (b"\x08\x0a\x3a\x7f\x0a", "not an ONNX model, or cut short"),
    ],
)
def test_a_file_of_no_format_is_named(contents, words):
    Path("model").write_bytes(contents)
    message = refusal("run", "model")
    assert message.startswith("memfit: model: ") and words in message


def test_onnx_under_the_extension_of_another_format_is_told_so():
    save_network()
    Path("model.onnx").rename("model.binpb")
    assert "this is an ONNX model" in refusal("run", "model.binpb")


def test_large_tensors_anywhere_in_a_model():
    def constant(name, size):
        return node("Constant", "", name, value=onnx.numpy_helper.from_array(floats(size, 300)))

    output = [onnx.helper.make_empty_tensor_value_info("z")]
    branch = onnx.helper.make_graph([constant("z", 70)], "branch", [], output)
    nodes = [constant("a", 80), node("If", "yes", "b", then_branch=branch, else_branch=branch)]
    constants = {"yes": True, "w": floats(90, 300)}
    save_onnx([*nodes, node("Concat", "a b w", "y", axis=0)], {}, constants=constants)
    report("plan", "model.onnx", "-o", "plan.binpb")
    assert not report("run", "plan.binpb")["planned_again"]
    for path in ["model.onnx", "plan.binpb"]:
        assert_same_bits(run(path), [np.concatenate([floats(n, 300) for n in (80, 70, 90)])])
        Path(path).write_bytes(Path(path).read_bytes()[:300_000])
        assert "cut short" in refusal("plan", path)


# Files of every format version. Those in tests/frozen are never written again.


def holds(found, frozen):
    """A later version may add fields."""
    if isinstance(frozen, dict):
        return all(key in found and holds(found[key], value) for key, value in frozen.items())
    if isinstance(frozen, list):
        return len(found) == len(frozen) and all(map(holds, found, frozen))
    return found == frozen


def as_json(path):
    report("convert", path, "-o", "converted.json")
    return json.loads(Path("converted.json").read_text())


def test_each_format_version_is_frozen():
    report("plan", "graph.txtpb", "--dim=rows=1", "-o", "plan.binpb")
    versions = range(1, as_json("plan.binpb")["format_version"] + 1)
    assert {folder.name for folder in FROZEN.iterdir()} == {f"v{each}" for each in versions}


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize(
    "version, stem", sorted((path.parent.name, path.stem) for path in FROZEN.glob("*/*.json"))
)
def test_frozen_files_open_whole(version, stem, encoding):
    frozen = json.loads((FROZEN / version / f"{stem}.json").read_text())
    del frozen["format_version"]
    path = FROZEN / version / f"{stem}.{encoding}"
    assert holds(as_json(path), frozen)
    if "plan" in frozen:
        assert report("verify", path)["arena_bytes"] == sum(map(int, frozen["plan"]["arena_bytes"]))


@pytest.mark.parametrize(
    "name",
    [
        "v1/by_hand.txtpb",
        *(f"{s}.{e}" for s in ["v1/graph", "v1/plan", "v2/plan"] for e in ENCODINGS),
    ],
)
def test_frozen_files_mean_the_same(name):
    x = floats(2, 3)
    w, bias = np.float32([[1, 2], [3, 4], [5, 6]]) / 4, np.float32([0.5, -0.25])
    # The first two outputs of SplitMix64 from the seed 0, by their top 24 bits.
    noise = np.float32([0xE220A8, 0x6E789E]) / 2**24
    product = x @ w + bias
    leaky = np.where(product > 0, product, product / 8)
    expected = np.pad((leaky + noise).T * np.float32([[2], [3]]), [(0, 0), (1, 0)], "edge") + 1
    shutil.copytree(FROZEN, "frozen")
    assert_close(run(f"frozen/{name}", x=x), [expected])


# Writing.


def test_names_that_are_not_file_names_stay_in_the_output_folder():
    names = ["../up", "a/b", "a_b", "A_B", "é", "n" * 300]
    nodes = [node("Add", f"x c{i}", name) for i, name in enumerate(names)]
    constants = {f"c{i}": np.float32(i) for i in range(len(names))}
    save_onnx(nodes, {"x": []}, " ".join(names), constants)
    assert_close(run("model.onnx", x=np.float32(0)), list(constants.values()))
    assert len(list(Path("out").iterdir())) == len(names)


def test_a_name_that_is_not_utf8_gets_a_file_that_the_json_can_name():
    model = save_onnx([node("Neg", "x", "caf?")], {"x": [2]}, "caf?")
    Path("model.onnx").write_bytes(model.SerializeToString().replace(b"caf?", b"caf\xe9"))
    assert_same_bits(run("model.onnx", x=floats(2)), [-floats(2)])


def test_a_name_does_not_choose_a_link_out_of_the_folder():
    Path("out").mkdir()
    Path("out/y.npy").symlink_to("../graph.txtpb")
    inputs = feed(x=floats(2, 3), z=floats(2, 1))
    assert "out/y.npy: this is a link" in refusal("run", "graph.txtpb", *inputs, "--output-dir=out")


def test_outputs_that_cannot_be_written():
    assert "absent/graph.json" in refusal("convert", "graph.txtpb", "-o", "absent/graph.json")
    assert "not as .onnx" in refusal("convert", "graph.txtpb", "-o", "graph.onnx")
    inputs = feed(x=floats(2, 3), z=floats(2, 1))
    assert "x.npy" in refusal("run", "graph.txtpb", *inputs, "--output-dir", "x.npy")


def test_a_run_that_cannot_write_every_output_leaves_none():
    save_network()
    Path("out/features.npy").mkdir(parents=True)
    inputs = feed(x=floats(1, 3, 7, 6))
    assert "features.npy" in refusal("run", "model.onnx", *inputs, "--output-dir", "out")


@pytest.mark.parametrize("old", [False, True])
@pytest.mark.parametrize(
    "words, files",
    [
        ("run model.onnx --input x.npy --output-dir a/b", "a/b/y.npy a/b/features.npy"),
        ("run model.onnx --input x.npy --output-dir . --trace t", "y.npy features.npy t"),
        ("plan model.onnx --dim batch=1 -o p.binpb --report r.html", "p.binpb r.html"),
        ("convert model.onnx -o g.json", "g.json"),
        ("pack in.csv -o out.csv --report r.html", "out.csv r.html"),
    ],
)
def test_a_full_disk_leaves_every_file_as_it_was(words, files, old):
    save_network()
    np.save("x.npy", floats(1, 3, 7, 6))
    Path("in.csv").write_text("id,lower,upper,size\na,0,1,8\n")
    report(*words.split())
    paths = list(map(Path, files.split()))
    room = max(path.stat().st_size for path in paths) * 3 // 4
    for path in paths:
        path.write_text("old") if old else path.unlink()
    if not old:
        shutil.rmtree("a", ignore_errors=True)
    assert "File too large" in refusal(*words.split(), limits={resource.RLIMIT_FSIZE: room})


@pytest.mark.parametrize(
    "interrupt, action",
    [
        (signal.SIGINT, signal.SIG_DFL),
        (signal.SIGTERM, signal.SIG_DFL),
        (signal.SIGHUP, signal.SIG_DFL),
        (signal.SIGHUP, signal.SIG_IGN),  # As under nohup.
    ],
)
def test_an_interrupt_leaves_all_outputs_or_none(interrupt, action):
    names = [f"y{i}" for i in range(200)]
    save_onnx([node("Neg", "x", name) for name in names], {"x": [2]}, " ".join(names))
    Path("out").mkdir()
    with subprocess.Popen(
        [os.environ["MEMFIT"], "run", "model.onnx", "--output-dir=out", "--threads=2"],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(interrupt, action),
    ) as process:
        while not os.listdir("out") and process.poll() is None:
            pass
        process.send_signal(interrupt)
    assert process.returncode in ([0] if action == signal.SIG_IGN else [0, -interrupt])
    if process.returncode == 0 or os.listdir("out"):
        assert sorted(os.listdir("out")) == sorted(f"{name}.npy" for name in names)
        assert all(np.load(f"out/{name}.npy").shape == (2,) for name in names)


@pytest.mark.parametrize(
    "words",
    [
        "convert model.onnx -o weights",
        "convert model.onnx -o link.binpb",
        "convert model.onnx -o hard.binpb",
        "plan model.onnx --dim batch=1 -o ./weights",
        "plan model.onnx --dim batch=1 --report link.binpb",
        "run model.onnx --input x.npy --trace model.onnx",
        "run model.onnx --input x.npy --trace weights",
        "run model.onnx --input x.npy --trace x.npy",
        "run model.onnx --input x=x.npy --trace ./x.npy",
        "plan graph.txtpb --dim rows=1 -o graph.txtpb",
        "run model.onnx --input y.npy --output-dir .",
        "run model.onnx --input x=link.npy --output-dir a/..",
    ],
)
def test_no_output_replaces_an_input(words):
    save_network(save_as_external_data=True, location="weights", size_threshold=0)
    np.save("x.npy", floats(1, 3, 7, 6))
    Path("link.binpb").symlink_to("model.onnx")
    Path("hard.binpb").hardlink_to("model.onnx")
    shutil.copy("x.npy", "y.npy")
    Path("link.npy").symlink_to("y.npy")
    Path("a").mkdir()
    assert "would replace" in refusal(*words.split())


WRITERS = {
    "report": "plan graph.txtpb --dim rows=1 --report",
    "trace": "run graph.txtpb --trace",
    "table": "pack table.csv -o",
    "graph": "convert graph.txtpb -o",
    "plan": "plan graph.txtpb --dim rows=1 -o",
}


@pytest.mark.parametrize("output", WRITERS)
def test_no_output_replaces_a_model_that_is_not_read(output):
    Path("table.csv").write_text("id,lower,upper,size\na,0,1,8\n")
    save_network(save_as_external_data=True, location="weights", size_threshold=0)
    shutil.copy("model.onnx", "no_extension")
    Path("link.h").symlink_to("model.onnx")
    Path("pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1")
    kept = ["model.onnx", "weights", "no_extension", "link.h", "pointer.onnx"]
    for kind in {"graph", "plan"} - {output}:
        for encoding in ENCODINGS:
            kept.append(f"other_{kind}.{encoding}")
            report(*WRITERS[kind].split(), kept[-1])
    for path in kept:
        assert f"{path}: this would replace" in refusal(*WRITERS[output].split(), path)


def test_a_report_does_not_replace_a_table():
    for name in "a.csv", "b.csv":
        Path(name).write_text("id,lower,upper,size\na,0,1,8\n")
    assert "would replace a table" in refusal("pack", "--report", "a.csv", "b.csv")


@pytest.mark.parametrize("name", ["out", "out.json", "out.txtpb"])
@pytest.mark.parametrize("output", WRITERS)
def test_an_output_replaces_an_earlier_one_of_its_kind(output, name):
    Path("table.csv").write_bytes(b"id,lower,upper,size\ncaf\xe9\x1b,0,1,8\n")
    report(*WRITERS[output].split(), name)
    os.link(name, "earlier")
    report(*WRITERS[output].split(), name)
    assert not os.path.samefile(name, "earlier")


def test_outputs_are_refused_before_the_work():
    save_network()
    assert "would replace" in refusal("plan", "graph.txtpb", "--budget=1", "--report=model.onnx")
    flags = ["--input=absent.npy", "--output-dir=new", "--trace=new/y.npy"]
    assert "cannot be one file" in refusal("run", "model.onnx", *flags)


@pytest.mark.parametrize("output", ["t.tsv", "./link.csv"])
def test_packing_in_place_only_adds_the_offsets(output):
    Path("t.tsv").write_text("Build 12, final\n\nID\tLower\tUpper\tSize\n=a\t0\t2\t64\n")
    Path("link.csv").symlink_to("t.tsv")
    for _ in range(2):
        report("pack", "t.tsv", "-o", output)
        packed = "Build 12, final\n\nID\tLower\tUpper\tSize\toffset\n'=a\t0\t2\t64\t0\n"
        assert Path("t.tsv").read_text() == packed


def test_two_outputs_are_not_one_file():
    flags = ["--dim=rows=1", "-o", "same", "--report", "./same"]
    assert "cannot be one file" in refusal("plan", "graph.txtpb", *flags)


def test_a_large_graph_can_become_its_own_plan():
    w = floats(100_000)
    save_onnx([node("Add", "x w", "y")], {"x": [1]}, constants={"w": w})
    report("convert", "model.onnx", "-o", "model.binpb")
    report("plan", "model.binpb", "-o", "model.binpb")
    assert report("verify", "model.binpb")["valid"]
    assert_close(run("model.binpb", x=floats(1)), [w + floats(1)])


def test_a_trace_can_go_into_the_new_output_folder():
    report("run", "graph.txtpb", "--output-dir=new", "--trace=new/trace.json")
    assert sorted(path.name for path in Path("new").iterdir()) == ["trace.json", "y.npy"]


def test_a_link_to_a_file_that_is_yet_to_be_stays_a_link():
    Path("link.json").symlink_to("later.json")
    report("convert", "graph.txtpb", "-o", "link.json")
    assert Path("link.json").is_symlink() and Path("later.json").is_file()


def test_a_full_disk_is_not_a_want_of_capacity():
    Path("table.csv").write_text("id,lower,upper,size\na,0,1,8\n")
    assert "No space" in refusal("pack", "table.csv", "-o", "/dev/full")


def test_shapes_may_come_from_many_rows_of_a_large_table():
    nodes = [node("Identity", "x", "v0")]
    constants = {"table": np.full((400_000, 1), 2)}
    for i in range(400):
        constants[f"i{i}"] = i
        nodes += [
            node("Gather", f"table i{i}", f"s{i}"),
            node("Reshape", f"v{i} s{i}", f"v{i + 1}"),
        ]
    save_onnx(nodes, {"x": [2]}, "v400", constants)
    assert_close(run("model.onnx", x=floats(2)), [floats(2)])


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "link.binpb"])
@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_redirected_standard_output_gets_the_file_alone_and_in_its_place(mode, name):
    Path("link.binpb").symlink_to("/dev/stdout")
    report("convert", "graph.txtpb", "-o", "graph.binpb")
    with open("log", mode, buffering=0) as log:
        log.write(b"before")
        command = [os.environ["MEMFIT"], "convert", "graph.txtpb", "-o", name]
        subprocess.run(command, stdout=log, check=True)
        log.write(b"after")
    assert Path("log").read_bytes() == b"before" + Path("graph.binpb").read_bytes() + b"after"


@pytest.mark.parametrize(
    "words, start",
    [
        ("run graph.txtpb --trace -", "{"),
        ("plan graph.txtpb --dim rows=1 --report=-", "<!doctype html>"),
        ("pack table.csv -o -", "id,"),
    ],
)
def test_a_dash_is_standard_output(words, start):
    Path("table.csv").write_text("id,lower,upper,size\na,0,2,64\n")
    assert memfit(*words.split()).stdout.lower().startswith(start)
    assert not Path("-").exists()


def save_with_initializers(*tensors, nodes=None, listed=(), sparse=()):
    """y is w, as floats."""
    model = save_onnx(nodes or [node("Cast", "w", "y", to=onnx.TensorProto.FLOAT)], {})
    model.graph.initializer.extend(tensors)
    model.graph.input.extend(listed)
    model.graph.sparse_initializer.extend(sparse)
    onnx.save(model, "model.onnx")
    return "model.onnx"


def sparse_tensor(name, values, indices, shape):
    values = onnx.numpy_helper.from_array(np.float32(values), name)
    indices = onnx.numpy_helper.from_array(np.int64(indices))
    return onnx.helper.make_sparse_tensor(values, indices, shape)


@pytest.mark.parametrize("indices", [[1, 2, 800_000], [[0, 1], [0, 2], [2, 0]]])
def test_a_sparse_tensor_is_read_as_a_dense_one(indices):
    w = sparse_tensor("w", [4, 5, 6], indices, [3, 400_000])
    dense = np.zeros((3, 400_000), np.float32)
    dense[[0, 0, 2], [1, 2, 0]] = 4, 5, 6
    assert_same_bits(run(save_with_initializers(sparse=[w])), [dense])
    constant = onnx.helper.make_node("Constant", [], ["y"], sparse_value=w)
    assert_same_bits(run(save_with_initializers(nodes=[constant])), [dense])


@pytest.mark.parametrize(
    "indices, cause",
    [
        ([1, 6], "value 1 is outside"),
        ([[0, 3], [1, 1]], "value 0 is outside"),
        ([2, 2], "do not ascend at value 1"),
        ([1], "its 2 values have indices of int64[1]"),
    ],
)
def test_a_sparse_tensor_with_bad_indices_is_refused(indices, cause):
    w = sparse_tensor("w", [4, 5], indices, [2, 3])
    assert cause in refusal("plan", save_with_initializers(sparse=[w]))


def test_an_initializer_may_be_repeated():
    listed = onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT, [3], floats(3))
    raw = onnx.numpy_helper.from_array(floats(3), "w")
    assert_same_bits(run(save_with_initializers(listed, raw, raw)), [floats(3)])


def test_an_initializer_of_a_kind_that_is_lacking_matters_only_if_used():
    w = onnx.numpy_helper.from_array(floats(3), "w")
    words = onnx.helper.make_tensor("words", onnx.TensorProto.STRING, [1], [b"cat"])
    listed = [onnx.helper.make_tensor_value_info("words", onnx.TensorProto.STRING, [1])]
    sparse = [sparse_tensor("few", [1], [1], [2**30])]
    assert_same_bits(
        run(save_with_initializers(w, words, listed=listed, sparse=sparse)), [floats(3)]
    )
    yes = onnx.numpy_helper.from_array(np.array(True), "yes")
    for name, cause in [("words", "the element type string"), ("few", "a sparse tensor must have")]:
        output = [onnx.helper.make_empty_tensor_value_info("z")]
        branch = onnx.helper.make_graph([node("Identity", name, "z")], "branch", [], output)
        inside = node("If", "yes", "y", then_branch=branch, else_branch=branch)
        for reader in [node("Identity", name, "y"), inside]:
            path = save_with_initializers(yes, words, nodes=[reader], sparse=sparse)
            assert f"constant '{name}': {cause}" in refusal("plan", path)


@pytest.mark.parametrize(
    "dtype, field, numbers",
    [
        ("INT8", "int32_data", [255, 128, -128]),
        ("UINT8", "int32_data", [255, -1, -128]),
        ("INT16", "int32_data", [65535, -32768]),
        ("UINT16", "int32_data", [65535, -1]),
        ("UINT32", "uint64_data", [2**32 - 1, 2**64 - 2**31]),
        ("BOOL", "int32_data", [0, 1, 255]),
    ],
)
def test_listed_integers_may_have_either_sign(dtype, field, numbers):
    w = onnx.TensorProto(name="w", data_type=getattr(onnx.TensorProto, dtype), dims=[len(numbers)])
    getattr(w, field).extend(numbers)
    expected = onnx.numpy_helper.to_array(w).astype(np.float32)
    assert_same_bits(run(save_with_initializers(w)), [expected])
