cc_binary(
    name = "generate",
    srcs = ["generate_main.cc"],
    deps = ["//planner/packing/internal:generate"],
)
