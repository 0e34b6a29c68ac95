exports_files(glob(["*.txtpb"]))

cc_test(
    name = "run_model",
    size = "small",
    srcs = ["run_model.cc"],
    copts = ["-O0"],
    data = ["resnet18.txtpb"],
    deps = ["//api:model"],
)
