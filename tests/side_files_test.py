"""Tests models with external weight files: behind symbolic links, and in large numbers."""

import hashlib
import itertools
import os
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from program import (
    assert_close,
    floats,
    in_scratch_folder,  # noqa: F401
    memfit,
    node,
    refusal,
    run,
    save_onnx,
)

W = floats(300)
REPOSITORY = Path("hub/models--a--b")


def save_model(location="m.data"):
    options = dict(save_as_external_data=True, location=location)
    save_onnx([node("Neg", "w", "y")], {}, constants={"w": W}, path="m.onnx", **options)


def store(name, *chain):
    """Moves a file to the end of a chain of relative links, and returns the first of them."""
    for path in chain:
        path.parent.mkdir(parents=True, exist_ok=True)
    for link, target in itertools.pairwise(chain):
        link.symlink_to(os.path.relpath(target, link.parent))
    os.rename(name, chain[-1])
    return chain[0]


def digest(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


def download(name, links, folder=""):
    """As huggingface_hub: a plain file, a link to a blob, or that as a link to a shared blob."""
    blob = digest(name)
    chain = [REPOSITORY / "snapshots/0123" / folder / name, REPOSITORY / "blobs" / blob]
    first = store(name, *[*chain, Path("hub/blobs", blob[:2], blob)][: links + 1])
    if links == 2:
        Path("hub/blobs/.huggingface-shared-blobs").write_text("1\n")
    return first


@pytest.mark.parametrize("folder", ["", "onnx"])
@pytest.mark.parametrize("model_links", range(3))
@pytest.mark.parametrize("data_links", range(3))
def test_the_hugging_face_cache(folder, model_links, data_links):
    save_model()
    data, model = download("m.data", data_links, folder), download("m.onnx", model_links, folder)
    assert_close(run(model), [-W])
    Path("project").mkdir()
    for file in (data, model):
        Path("project", file.name).symlink_to(file.absolute())
    assert_close(run("project/m.onnx"), [-W])


@pytest.mark.parametrize("objects", [".git/annex/objects", ".dvc/cache/files/md5"])
@pytest.mark.parametrize("model_is_link", [False, True])
def test_a_repository_with_a_store(objects, model_is_link):
    save_model()
    for name, is_link in [("m.data", True), ("m.onnx", model_is_link)]:
        stored = Path("repo", objects, digest(name)[:2], digest(name))
        store(name, *[Path("repo/models", name), stored][: 1 + is_link])
    assert_close(run("repo/models/m.onnx"), [-W])


def test_a_tree_of_links_to_one_folder():
    Path("weights").mkdir()
    save_model("weights/m.data")
    for name in ["weights/m.data", "m.onnx"]:
        store(name, Path("runfiles", name), Path("source", name))
    assert_close(run("runfiles/m.onnx"), [-W])


@pytest.mark.parametrize("location", ["../../blobs/{}", "a/../../0123/m.data", "{data}"])
def test_a_location_may_not_climb_or_be_absolute_even_in_a_cache(location):
    save_model()
    blob, data = digest("m.data"), download("m.data", 1)
    model = onnx.load("m.onnx", load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location.format(blob, data=data.absolute())
    Path("m.onnx").write_bytes(model.SerializeToString())
    assert "outside the graph's folder" in refusal("run", download("m.onnx", 1))


def test_a_planted_link_is_refused_though_it_passes_through_a_store():
    save_model()
    model = download("m.onnx", 2)
    store(
        "m.data",
        model.parent / "m.data",
        REPOSITORY / "blobs/x",
        Path("hub/blobs/x"),
        Path("secret"),
    )
    assert "secret, outside the graph's folder" in refusal("run", model)


def test_a_link_to_the_store_of_another_repository_is_refused():
    save_model()
    store("m.data", Path("download/m.data"), Path("private/.git/annex/objects/ab/key"))
    assert "outside the graph's folder" in refusal("run", store("m.onnx", Path("download/m.onnx")))


def test_more_side_files_than_descriptors():
    constants = {f"w{i}": np.full(20_000, i, "f4") for i in range(100)}
    options = dict(save_as_external_data=True, all_tensors_to_one_file=False)
    save_onnx([node("Sum", " ".join(constants), "y")], {}, constants=constants, **options)
    result = memfit("run", "model.onnx", "--output-dir=out", limits={resource.RLIMIT_NOFILE: 40})
    assert result.returncode == 0, result.stderr
    assert_close([np.load("out/y.npy")], [sum(constants.values())])
