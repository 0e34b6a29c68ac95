"""Runs seeded random graphs on memfit and on ONNX Runtime, and compares them element by element.

Each graph runs in every memory mode under both goals, and under the least budget that it can meet.
Where the two differ, onnx's reference evaluator is asked too. Run it through compare.sh.
"""

import argparse
import contextlib
import itertools
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import control_recipes
import memfit
import network_recipes
import numpy as np
import onnx
import onnx.reference
import onnxruntime
import ordinary_data
import quantized_recipes
import tensor_recipes
from growing import Graph, Unfit, Value, session
from ordinary_data import Array

MODES, GOALS = ("auto", "static", "dynamic", "no-reuse"), ("speed", "memory")


def grow(seed: int) -> Graph:
    """Three fifths are of small tensors of any kind, and the rest are like networks."""
    g = Graph(seed)
    theme, large, dtype = g.random(), g.chance(0.15), "float32"
    common = tensor_recipes.ELEMENTWISE + tensor_recipes.MOVES
    if theme < 0.6:
        shape = [tensor_recipes.extent(g) for _ in range(g.choice([0, 1, 2, 2, 3, 3, 4, 4, 5]))]
        while np.prod(shape) > (100_000 if large else 3000):
            shape.pop()
        if shape and g.chance(0.08):
            shape[g.randrange(len(shape))] = 0
        dtype = g.choice(tensor_recipes.TYPES) if g.chance(0.3) else dtype
        recipes = tensor_recipes.RECIPES * 8 + network_recipes.ON_IMAGES
        recipes += control_recipes.RECIPES * g.choice([0, 2, 16])
    elif theme < 0.85:
        rank = 2 if large else g.choice([1, 2, 2, 2, 2, 3])
        spatial = [g.randint(40, 90) if large else g.randint(1, 60 // rank) for _ in range(rank)]
        shape = [g.choice([1, 1, 1, 2, 3]), min(network_recipes.channels(g), 24), *spatial]
        recipes = network_recipes.ON_IMAGES * 10 + common + tensor_recipes.OTHERS
    else:
        length = g.randint(100, 400) if large else g.randint(1, 40)
        shape = [g.choice([1, 1, 2, 3]), length, network_recipes.channels(g)]
        recipes = network_recipes.ON_TOKENS * 15 + common + tensor_recipes.OTHERS
    return grow_from(g, g.data(shape, dtype), recipes + control_recipes.RECIPES[:3])


def grow_quantized(seed: int) -> Graph:
    g = quantized_recipes.ExactGraph(seed)
    rank = g.choice([1, 2, 2, 2, 3])
    most = 80 if rank == 2 and g.chance(0.2) else 60 // rank**2
    spatial = [g.randint(1, most) for _ in range(rank)]
    shape = [g.choice([1, 1, 2]), min(network_recipes.channels(g), 24), *spatial]
    first = quantized_recipes.draw_bytes(g, shape, g.choice(quantized_recipes.BYTES))
    return grow_from(g, first, quantized_recipes.RECIPES, most_nodes=50)


def grow_from(
    g: Graph, first: Array, recipes: Sequence[Callable[[Graph], object]], most_nodes: int = 24
) -> Graph:
    g.values.append(g.input(first))
    nodes = g.randint(2, most_nodes)
    for _ in range(200):
        with contextlib.suppress(Unfit):
            g.choice(recipes)(g)
        if len(g.nodes) >= nodes:
            break
    return g


def difference(
    got: Sequence[Array], outputs: Sequence[Value], *oracles: Sequence[Array]
) -> str | None:
    """Each element must be within its own error of what one of the oracles gives."""
    for i, (ours, value, *opinions) in enumerate(zip(got, outputs, *oracles, strict=True)):
        if (ours.dtype, ours.shape) != (value.dtype, value.array.shape):
            return f"output {i} is {ours.dtype}{ours.shape}, not {value.dtype}{value.array.shape}"
        faults, error = np.ones(ours.shape, bool), 0 if value.error is None else value.error
        for theirs in map(np.asarray, opinions):
            if theirs.shape == ours.shape:
                faults &= ordinary_data.wrong(ours, theirs.astype(ours.dtype), error)
        if faults.any():
            return f"in {value.name}, {ordinary_data.describe(ours, value.array, faults)}"
    return None


def settings(path: Path, feed: dict[str, Array], threads: int) -> Iterator[dict[str, Any]]:
    for memory, goal in itertools.product(MODES, GOALS):
        yield {"threads": threads, "memory": memory, "goal": goal}
    budget = 1
    while True:  # Each shape that has no bound may raise the least budget again.
        try:
            memfit.Model(path, threads=threads, budget=budget).run(feed)
            break
        except memfit.NoFitError as error:
            (least,) = re.findall(r"the least that would do is\s+(\d+)", str(error))
            if int(least) <= budget or (budget > 1 and not figures(path, {}, feed).dynamic_values):
                raise
            budget = int(least)
    yield {"threads": threads, "budget": budget}


def figures(path: Path, options: dict[str, Any], feed: dict[str, Array]) -> memfit.Plan:
    dims = {f"n{n}": n for array in feed.values() for n in array.shape}
    symbols = {n for port in memfit.Model(path).inputs for n in port.shape or ()}
    return memfit.plan(path, dims={n: dims[n] for n in dims if n in symbols}, **options)


def is_tiled(path: Path, options: dict[str, Any], feed: dict[str, Array]) -> bool:
    """Tiles are named like x[8:16]."""
    saved = path.with_name("tiled.plan")
    figures(path, options | {"save": saved}, feed)
    return re.search(rb"v\d+\[\d+:\d+\]", saved.read_bytes()) is not None


def judge(g: Graph, path: Path, tally: Counter[str]) -> str:
    """The verdict, and after a colon its reason."""
    model, feed, outputs = g.finish()
    onnx.save(model, path)
    try:
        oracles, verdict = [session(model).run(None, feed)], "agree"
    except Exception as error:  # Its shape inference sees more in a whole graph than in one node.
        return f"refused by ONNX Runtime: {error}"
    for options in settings(path, feed, threads=1 + int(path.stem) % 2):
        got = memfit.Model(path, **options).run(feed)
        tally["runs"] += 1
        if found := difference(got, outputs, *oracles):
            try:
                oracles[1:] = [onnx.reference.ReferenceEvaluator(model).run(None, feed)]
            except Exception as error:  # It raises whatever NumPy does.
                return f"differ: {found} with {options}; the reference evaluator raises {error!r}"
            if left := difference(got, outputs, *oracles):
                return f"differ: {left} with {options}"
            verdict = f"agree with the reference evaluator, where ONNX Runtime does not: {found}"
        if "budget" in options:
            tally["graphs with a budget"] += 1
            tally["of which tiled"] += is_tiled(path, options, feed)
            tally["of which without a bound"] += figures(path, {}, feed).dynamic_values > 0
    return verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--quantized", action="store_true", help="8-bit graphs, to agree exactly")
    arguments = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="random_graphs_"))
    print(
        f"ONNX Runtime {onnxruntime.__version__}. A graph that fails or crashes stays in {folder}"
    )
    np.seterr(all="ignore")
    verdicts, tally, ops = Counter[str](), Counter[str](), Counter[str]()
    for seed in range(arguments.first, arguments.first + arguments.count):
        g = grow_quantized(seed) if arguments.quantized else grow(seed)
        path = folder / f"{seed}.onnx"
        try:
            verdict = judge(g, path, tally)
        except memfit.Error as error:
            verdict = f"refused: {error}"
        verdicts[verdict.partition(":")[0]] += 1
        ops.update(node.op_type for node in g.nodes)
        if verdict == "agree":
            path.unlink()
        else:
            print(f"seed {seed}, on {g.kind}: {verdict}", flush=True)
    print(f"{ops.total()} nodes of {len(ops)} ops:", *(f"{op} {n}," for op, n in ops.most_common()))
    for name, count in (tally + verdicts).items():
        print(f"{count:8,} {name}")
    sys.exit(verdicts["differ"] + verdicts["refused"] > 0)


if __name__ == "__main__":
    main()
