site_name: rushlight
theme: readthedocs
hooks: [tools/reference_page.py]
nav:
  - A tour of tensors: index.md
  - Coming from PyTorch: differences.md
  - The NumPy bridge: numpy.md
  - Sparse tensors: sparse.md
  - Autograd: autograd.md
  - Transforms: transforms.md
  - Distributions: distributions.md
  - Training networks: training.md
  - Compiling: compile.md
  - Quantized models: quantization.md
  - Other people's libraries: libraries.md
  - Extending: extending.md
  - Several processes: distributed.md
  - GPUs: gpu.md
  - Files: files.md
  - Moving models in and out: graphs.md
  - Profiling: profiling.md
  - Performance: performance.md
  - Limits: limits.md
  - Coverage: coverage.md
  - Reference: reference.md
  - Architecture: architecture.md
