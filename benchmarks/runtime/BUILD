cc_binary(
    name = "memory",
    testonly = True,
    srcs = ["memory_main.cc"],
    tags = ["manual"],
    deps = [
        "//api:model",
        "//runtime:testing",
    ],
)
