"""The small model at 8 bits, which the portable builds of llama.cpp run several times faster than 16."""

import subprocess

from rawgate.demo import programs


def quantised(gguf, folder):
    target = folder / "q8.gguf"
    program = programs.llama_server().with_name("llama-quantize")
    subprocess.run([program, gguf, target, "Q8_0"], check=True, capture_output=True)
    return target
