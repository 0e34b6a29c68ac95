"""Tests which steps of a plan the program's summary counts as GPU steps."""

from pathlib import Path

import pytest
from program import in_scratch_folder, report  # noqa: F401

GRAPH = """
format_version: 1
graph {{
  spaces {{ name: "{space}" }}
  inputs {{ name: "x" type {{ dtype: FLOAT32 shape: [{{ extent: 3 }}] }} }}
  nodes {{ op: "Opaque" inputs: "x" outputs: "y" }}
  values {{ name: "y" type {{ dtype: FLOAT32 shape: [{{ extent: 3 }}] }} }}
  outputs {{ name: "y" }}
}}
"""


@pytest.mark.parametrize("space, steps", [("host", None), ("cuda", 1)])
def test_a_custom_kernel_counts_where_its_operands_lie(space, steps):
    Path("graph.txtpb").write_text(GRAPH.format(space=space))
    report("plan", "graph.txtpb", "-o", plan := Path("plan.txtpb"))
    assert 'kernel: "Opaque"' in plan.read_text()
    plan.write_text(plan.read_text().replace('kernel: "Opaque"', 'kernel: "custom/mine"'))
    assert report("verify", plan).get("gpu_steps") == steps
