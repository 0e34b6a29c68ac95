cc_binary(
    name = "memory",
    testonly = True,
    srcs = ["memory_main.cc"],
    tags = ["manual"],
    deps = [
        "//api:model",
        "//tests/runtime:testing",
    ],
)
