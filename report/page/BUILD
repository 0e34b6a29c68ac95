load("//bazel:rules.bzl", "memfit_library")

# They are joined in this order, and share one scope.
SCRIPTS = [
    "text.js",
    "data.js",
    "scale.js",
    "axes.js",
    "map.js",
    "curve.js",
    "details.js",
    "chart.js",
    "gestures.js",
    "panels.js",
    "main.js",
]

genrule(
    name = "embed_page",
    srcs = SCRIPTS + [
        "page.css",
        "page.html",
    ],
    outs = ["page_text.h"],
    cmd = """
        embed() { printf 'inline constexpr char %%s[] = R"page(' $$1; cat "$${@:2}"; echo ')page";'; }
        {
          echo 'namespace memfit {'
          embed kPageHtml $(location page.html)
          embed kPageStyle $(location page.css)
          embed kPageScript %s
          echo '}'
        } >$@""" % " ".join(["$(location %s)" % script for script in SCRIPTS]),
)

memfit_library(
    name = "page",
    hdrs = ["page_text.h"],
    visibility = ["//report:__pkg__"],
)
