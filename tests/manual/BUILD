load("//bazel:rules.bzl", "memfit_cli_test", "memfit_test")

genrule(
    name = "snippets",
    srcs = ["//:manual"],
    outs = ["snippets.inc"],
    cmd = "awk -f $(location snippets.awk) $(SRCS) >$@",
    tools = ["snippets.awk"],
)

memfit_test(
    name = "snippets_test",
    srcs = [
        "snippets.inc",
        "snippets_test.cc",
    ],
    data = ["//examples:resnet18.txtpb"],
    deps = [
        "//api:model",
        "//c:model",
        "//planner/embed",
    ],
)

memfit_cli_test(
    name = "pages_test",
    data = [
        "//:manual",
        "//examples:opaque.txtpb",
        "//examples:resnet18.txtpb",
        "//python:package",
    ],
    env = {"PYTHONPATH": "python"},
    tags = ["nosan"],  # Python cannot load an instrumented module.
)
