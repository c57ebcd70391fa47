"""The graph that fx, export, jit and onnx share, and the recorder that fills one."""
