exports_files([
    "LICENSE",
    "docs/operators.md",
])

alias(
    name = "memfit",
    actual = "//cli:memfit",
    visibility = ["//visibility:public"],
)
