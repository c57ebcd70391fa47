"""What this build is for. No CUDA release is built in: CuPy brings one."""

cuda = hip = xpu = None
debug = False
