"""Finds the examples in the README and the docs, and runs them on files of the names they use."""

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from clusters import Cluster
from harness import PROGRAM, ROOT, make_model, noise, parse_model
from remote import install_adb, write_script
from system_programs import need, need_those_in

# .ci/run runs the first two, and `./dev test-wheel` the last.
RUN_ELSEWHERE = ("./dev demo ", "./dev test ", "pip install . ")
SCHEDULER = "tcp://scheduler:8786"
APP = """#include <fcntl.h>
#include <stdio.h>
#include "net.h"
static float input[NET_INPUT0_ELEMENTS], output[NET_OUTPUT0_ELEMENTS];
int main(void) {
  net_context *context;
  nncc_status status;
  %s
}"""
PLAIN_APP = APP % "return (status = net_create(NULL, &context)) || net_run(context, input, output);"
TORCH_FILES = """import torch
class Net(torch.nn.Conv2d):
    def __init__(self):
        super().__init__(3, 4, 3)
if __name__ == "__main__":
    torch.export.save(torch.export.export(Net(), (torch.ones(1, 3, 8, 8),)), "net.pt2")
"""


@dataclass
class Block:
    page: Path
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page.stem}-{self.line}"

    def needs_framework(self):
        return "import torch" in self.text or "--trust" in self.text


def blocks_of():
    """A block with no language is a synopsis, a diagram or a message."""
    blocks = []
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text()
        for found in re.finditer(r"^```(\w*)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
            if found[1]:
                blocks.append(Block(page, text.count("\n", 0, found.start()) + 1, *found.groups()))
    return blocks


def open_models():
    decoder = """g (int64[1, length] tokens, float[1, seen, 9] "past.0") => (logits, "present.0") {
        a = Gather(w, tokens)  "present.0" = Concat<axis = 1>("past.0", a)
        logits = ReduceSum("present.0", one) }"""
    return {
        "text.onnx": make_model("y = MatMul(x, w)", {"x": ["length", 9]}, {"w": noise(9, 9)}),
        "picture.onnx": make_model("y = Neg(x)", {"x": [1, 3, "height", "width"]}),
        "decoder.onnx": parse_model(decoder, w=noise(9, 9), one=[1]),
    }


class Examples:
    def __init__(self, nncc):
        self.nncc, self.folder = nncc, nncc.folder
        classifier = make_model(
            "a = Conv<strides = [16, 16]>(input, w)  b = GlobalAveragePool(a)  y = Flatten(b)",
            {"input": [1, 3, 224, 224]},
            {"w": noise(16, 3, 2, 2)},
        )
        for name in ("model.onnx", "a.onnx", "b.onnx"):
            nncc.save(classifier, name)
        for name, model in open_models().items():
            nncc.save(model, name)
        Image.new("RGB", (30, 20), "red").save(self.folder / "photo.jpg")
        (self.folder / "photos").mkdir()
        for number in range(8):
            picture = Image.effect_noise((30, 20), 50 + number).convert("RGB")
            picture.save(self.folder / f"photos/{number}.png")
        (self.folder / "labels.txt").write_text("\n".join("abcdefghijklmnop"))
        (self.folder / "app.c").write_text(PLAIN_APP)
        for name, target in {
            ".venv": sys.prefix,
            "build": PROGRAM.parent,
            "tools": ROOT / "tools",
        }.items():
            (self.folder / name).symlink_to(target)
        # Tuning is cut short, and no example reaches another machine.
        program = nncc.programs / "nncc"
        limit = 'case "$*" in *--share*) ;; tune*) set -- "$@" --trials 1 ;; esac'
        write_script(program, f'{limit}\nexec {PROGRAM} "$@"')
        nncc.environment["NNCC_PROGRAM"] = str(program)
        write_script(nncc.programs / "ssh", "exec sh")
        install_adb(nncc, ["R58M123", "R58M456"])
        write_script(nncc.programs / "cl", 'exec x86_64-w64-mingw32-gcc "$1" -I "$3" "$4"')

    def run(self, block):
        if "net.py" in block.text:
            (self.folder / "net.py").write_text(TORCH_FILES)
            self.command(sys.executable, "net.py")
        getattr(self, f"run_{block.language}")(block.text)

    def command(self, *words):
        result = subprocess.run(
            words,
            cwd=self.folder,
            env=self.nncc.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == 0, result.stdout + result.stderr

    def run_sh(self, text):
        if SCHEDULER in text:
            cluster = Cluster(self.nncc)
            try:
                cluster.add_worker()
                return self.run_sh(text.replace(SCHEDULER, cluster.address))
            finally:
                cluster.close()
        need_those_in(text.split())
        if re.search("^cl ", text, re.MULTILINE):
            need("x86_64-w64-mingw32-gcc")
        lines = [line for line in text.splitlines() if not line.startswith(RUN_ELSEWHERE)]
        self.command(
            "bash", "-e", "-o", "pipefail", "-c", "\n".join(lines).replace("\\net", "/net")
        )

    def run_python(self, text):
        self.command(sys.executable, "-c", text)

    def run_c(self, text, source="app.c", compiler="cc"):
        flags, before = [], "if ((status = net_create(NULL, &context))) return 1;"
        if "options.weights" in text:
            flags, before = (
                ["--weights=external"],
                """int file = open("out/net.weights", O_RDONLY);
                size_t size = lseek(file, 0, SEEK_END);""",
            )
            text += "status = net_create(&options, &context);"
        self.nncc.build("model.onnx", *flags)
        body = f"float *pixels = input, *scores = output;\n{before}\n{{\n{text}\nreturn status;\n}}"
        (self.folder / source).write_text(
            "#include <sys/mman.h>\n#include <unistd.h>\n" + APP % body
        )
        self.command(compiler, source, "-I", "out", "out/libnet.a", "-lm", "-pthread", "-o", "app")
        self.command("./app")

    def run_cpp(self, text):
        self.run_c(text, "app.cpp", "c++")

    def run_cmake(self, text):
        self.nncc("build", "model.onnx", "--name", "net")
        start = "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nadd_executable(app app.c)\n"
        (self.folder / "CMakeLists.txt").write_text(start + text)
        cmake = "cmake"
        self.command(cmake, "-S", ".", "-B", "b", f"-Dnncc_DIR={PROGRAM.parent}")
        self.command(cmake, "--build", "b")
        self.command("b/app")
