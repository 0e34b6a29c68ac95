exports_files(["LICENSE"])

alias(
    name = "memfit",
    actual = "//cli:memfit",
    visibility = ["//visibility:public"],
)
