"""The choice of kernels for quantized layers. One set serves every engine's name."""

supported_engines = ["qnnpack", "onednn", "x86", "fbgemm"]
engine = "x86"
