alias(
    name = "ops",
    actual = "//cops:libopbridge_ops.so",
)
