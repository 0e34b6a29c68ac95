"""Tests the figures, budgets and bounds of graphs whose shapes depend on data."""

import os
import re
import subprocess

import numpy as np
import pytest

RANDOM = np.random.default_rng(19)
ROWS = 2000

# Keeps the rows whose first element is positive, and widens them.
SELECT = """
g (float[rows, 8] x) => (float[?, 1] y)
<int64 zero = {0}, float none = {0}, int64[2] wide = {1, 32}, int64[1] last = {1}> {
  first = Gather <axis = 1> (x, zero)
  keep = Greater(first, none)
  kept = Compress <axis = 0> (x, keep)
  tiled = Tile(kept, wide)
  soft = Softmax(tiled)
  y = ReduceL2(soft, last)
}"""

# As long as the sum of its input, like a spoken sentence.
SPEAK = """
g (float[4] x) => (float y) <float zero = {0}, float one = {1}> {
  total = ReduceSum <keepdims = 0> (x)
  frames = Range(zero, total, one)
  wave = Sin(frames)
  soft = Softmax(wave)
  y = ReduceMax <keepdims = 0> (soft)
}"""


def rows_with(kept, rows=ROWS):
    x = RANDOM.standard_normal((rows, 8)).astype(np.float32)
    x[:, 0] = RANDOM.permutation(np.where(np.arange(rows) < kept, 1, -1))
    return x


def summing_to(total):
    return np.full(4, total / 4, np.float32)


def least_budget(made, *flags):
    done = made.call("plan", "--budget=1", *flags)
    assert done.returncode == 3, done.stderr
    return int(re.search(r"the least that would do is\s+(\d+)", done.stderr)[1])


@pytest.mark.parametrize("memory", ["auto", "static", "dynamic", "no-reuse"])
def test_no_count_takes_more_than_the_plan_said(model, memory):
    made, flags = model(SELECT), (f"--memory={memory}", "--threads=1")
    plan = made.report("plan", f"--dim=rows={ROWS}", *flags)
    assert plan["memory_mode"] == ("dynamic" if memory == "dynamic" else "static")
    assert "y" in plan["bounded_values"]
    assert not {"at_least", "dynamic_values"} & plan.keys()
    used = [made.check(*flags, x=rows_with(n))["working_bytes"] for n in (1, 77, ROWS - 1, ROWS)]
    assert max(used) <= plan["working_bytes"] <= 1.25 * max(used) + 8192


def test_memory_follows_the_count(model):
    made = model(SELECT)
    few, all_rows = (made.check("--without=tiling", x=rows_with(n)) for n in (10, ROWS))
    assert few["working_bytes"] < all_rows["working_bytes"] / 10


def test_the_least_budget_is_kept_for_every_count(model):
    made = model(SELECT)
    least = least_budget(made, f"--dim=rows={ROWS}", "--threads=1")
    assert least < ROWS * 256 * 4 / 4
    for kept in (1, 500, 1333, ROWS):
        report = made.check(f"--budget={least}", "--threads=1", x=rows_with(kept))
        assert report["working_bytes"] <= least


def test_max_dim_covers_the_counts(model):
    made, flags = model(SELECT), (f"--max-dim=rows={ROWS}", "--threads=1")
    most = made.report("plan", *flags)["max_working_bytes"]
    for kept, rows in ((3, 10), (900, 900), (ROWS, ROWS)):
        assert made.check(*flags, x=rows_with(kept, rows))["working_bytes"] <= most


def test_a_saved_plan_keeps_its_figures(model):
    made = model(SELECT)
    plan = made.report("plan", f"--dim=rows={ROWS}")
    made.convert("plan", "saved.plan", f"--dim=rows={ROWS}")
    verified = made.report("verify")
    for key in ("working_bytes", "memory_mode", "bounded_values"):
        assert verified[key] == plan[key]
    assert not made.check(x=rows_with(50))["planned_again"]


def test_a_plan_without_a_bound_says_at_least_and_names_what_to_bound(model):
    made = model(SPEAK)
    text = subprocess.check_output([os.environ["MEMFIT"], "plan", made.path], text=True)
    assert re.search(r"^working +at least", text, re.M)
    plan = made.report("plan")
    assert plan["memory_mode"] == "mixed"
    assert "working_bytes" in plan["at_least"]
    assert plan["unbounded_values"] == ["total"]


def test_a_number_without_a_bound_is_found_behind_a_long_chain_of_counts(model):
    chain = "".join(
        f"k{i} = Greater(x{i}, zero) x{i + 1} = Compress(x{i}, k{i}) " for i in range(20)
    )
    made = model(
        SPEAK.replace("[4] x", "[4] x0").replace("total = ", f"{chain} x = Abs(x20) total = ")
    )
    assert made.report("plan")["unbounded_values"] == ["total"]
    assert made.report("plan", "--max-dim=total=100")["memory_mode"] == "static"


def test_a_bound_from_the_user_gives_a_figure_that_is_kept(model):
    made, flag = model(SPEAK), "--max-dim=total=10000"
    plan = made.report("plan", flag)
    assert plan["memory_mode"] == "static"
    for total in (4, 5000, 10000):
        assert made.check(flag, x=summing_to(total))["working_bytes"] <= plan["working_bytes"]
    refused = made.call("run", flag, x=summing_to(400000))
    assert refused.returncode == 3
    assert "total=10000" in refused.stderr


def test_a_budget_without_a_bound_is_enforced_as_the_run_goes(model):
    made = model(SPEAK)
    assert made.check("--budget=100KiB", x=summing_to(4000))["working_bytes"] <= 100 << 10
    done = made.call("run", "--budget=100KiB", x=summing_to(400000))
    assert done.returncode == 3
    assert "102400 bytes" in done.stderr
