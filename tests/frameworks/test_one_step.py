"""PyTorch and Keras models, with no export by hand."""

import itertools
import os
import re
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from doc_examples import Examples, blocks_of
from harness import ROOT, assert_close, noise

MODULES = ROOT.parent / "shared" / "yardstick" / "torch_models.py"
OLD_TORCH = os.environ.get("NNCC_TEST_OLD_TORCH")
needs_old_torch = pytest.mark.skipif(not OLD_TORCH, reason="NNCC_TEST_OLD_TORCH names no Python")
SMALL = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.table, self.dropout = torch.nn.Embedding(9, 4), torch.nn.Dropout()

    def forward(self, ids, scale):
        scores = self.dropout(self.table(ids)) * scale + torch.arange(4, device=scale.device)
        return {"scores": scores, "best": scores.argmax(-1)}
"""
EXAMPLES = {"ids": np.array([[1, 5, 8]]), "scale": noise(4)}


def small_net():
    names = {}
    exec(SMALL, names)
    return names["Net"]()


def expected_of(net):
    with torch.no_grad():
        return net.eval()(**{name: torch.tensor(x) for name, x in EXAMPLES.items()})


def with_edited_members(path, edit):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    edited = {name: edit(name, content) for name, content in members.items()}
    assert edited != members
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in edited.items():
            archive.writestr(name, content)


def moved_to_a_gpu(name, content):
    """There is no GPU here, so this writes what a save from one would."""
    if name.endswith(".json"):
        return re.sub(rb'"type": "cpu", "index": null', b'"type": "cuda", "index": 0', content)
    if name.endswith(".pkl") and "debug" not in name:
        return content.replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0")
    if name.endswith("sample_inputs/model.pt"):
        Path("inner.pt").write_bytes(content)
        with_edited_members("inner.pt", moved_to_a_gpu)
        return Path("inner.pt").read_bytes()
    return (
        content.replace(b'device("cpu")', b'device("cuda:0")') if name.endswith(".py") else content
    )


@pytest.mark.skipif(not MODULES.exists(), reason="there is no folder shared beside the checkout")
@pytest.mark.parametrize("form", ["module", "pt2", pytest.param("script", marks=needs_old_torch)])
@pytest.mark.parametrize(("name", "shape"), [("Srgan", "1x3x24x24"), ("Unet", "1x3x45x61")])
def test_to_android_and_ios_in_one_command(nncc, name, shape, form):
    (nncc.folder / "made.py").write_text(
        f"import runpy, torch\ntorch.manual_seed(0)\n"
        f"net = runpy.run_path('{MODULES}', run_name='m')['{name}']()"
    )
    model, save = {
        "module": ("made.py:net", ""),
        "pt2": ("m.pt2", "torch.export.save(torch.export.export(net, (x,)), 'm.pt2')"),
        "script": ("m.pt", "torch.jit.trace(net, x).save('m.pt')"),
    }[form]
    if form == "script":
        nncc.environment["NNCC_PYTHON"] = OLD_TORCH
    script = f"""from made import net, torch; import numpy as np
net.eval(); x = torch.randn({shape.replace("x", ",")}); {save}
np.save('x.npy', x.numpy()); np.save('y.npy', net(x).detach().numpy())"""
    nncc.tool(nncc.environment["NNCC_PYTHON"], "-c", script)
    flags = ["--trust", "--shape", shape]
    for triple in ("aarch64-linux-android", "arm64-apple-ios"):
        manifest = nncc.build(model, f"-mtriple={triple}", *flags)
        assert triple.split("-")[-1] in manifest["target"]["triple"]
        assert [port["name"] for port in manifest["inputs"] + manifest["outputs"]] == [
            "x",
            "output",
        ]
    nncc("verify", model, "--trust", "--feed=x.npy", "--expect=y.npy", "--rtol=1e-4", "--atol=1e-5")


def test_a_module_in_this_process_takes_and_gives_tensors(api):
    net, inputs = small_net(), [torch.tensor(x) for x in EXAMPLES.values()]
    model = api.compile(net, inputs)
    assert net.training and net.dropout.training
    assert [port.name for port in model.inputs + model.outputs] == [*EXAMPLES, "scores", "best"]
    for got, expected in zip(model(*inputs), expected_of(net).values(), strict=True):
        torch.testing.assert_close(got, expected)
    scores, best = torch.empty(1, 3, 4), torch.empty(1, 3, dtype=torch.int64)
    model.run([inputs[0], inputs[1].requires_grad_()], [scores, best])
    torch.testing.assert_close(scores, expected_of(net)["scores"])
    with pytest.raises(ValueError, match=r"input 'scale' is on meta, and must be float32\[4\]"):
        model(inputs[0], torch.empty(4, device="meta"))
    with pytest.raises(api.Error, match="missing a required argument: 'scale'"):
        api.compile(net, inputs[0])
    with pytest.raises(api.Error, match="does not say what it takes"):
        api.compile(net)


def test_a_program_with_open_sizes_takes_those_of_the_examples(api):
    net, sizes = torch.nn.Linear(4, 2), ({0: torch.export.Dim("rows")},)
    program = torch.export.export(net, (torch.ones(3, 4),), dynamic_shapes=sizes)
    x = torch.randn(7, 4)
    torch.testing.assert_close(api.compile(program, x)(x), net(x))


@pytest.mark.parametrize("form", ["pt2", "pickle", pytest.param("script", marks=needs_old_torch)])
def test_a_model_that_was_saved_on_a_gpu(api, nncc, form):
    (nncc.folder / "small.py").write_text(SMALL)
    np.savez("in.npz", **EXAMPLES)
    if form == "script":
        nncc.environment["NNCC_PYTHON"] = OLD_TORCH
    save = {
        "pt2": "torch.export.save(torch.export.export(net, inputs), 'm.pt2')",
        "pickle": "torch.save(net, 'm.pt2')",
        "script": "net.register_forward_hook(lambda m, x, y: y['scores']); "
        "torch.jit.trace(net, inputs).save('m.pt2')",
    }[form]
    script = f"""from small import *; import numpy as np
net, inputs = Net().eval(), tuple(map(torch.tensor, np.load('in.npz').values())); {save}"""
    nncc.tool(nncc.environment["NNCC_PYTHON"], "-c", script)
    with_edited_members("m.pt2", moved_to_a_gpu)
    outputs = nncc.run("m.pt2", EXAMPLES, "--trust")
    assert_close(outputs.get("scores", outputs.get("output")), expected_of(small_net())["scores"])


def test_what_cannot_be_loaded_says_what_to_do(nncc):
    (nncc.folder / "small.py").write_text(SMALL)
    torch.save(small_net().state_dict(), nncc.folder / "weights.pt")
    assert "FILE.py:FUNCTION" in nncc.refuses("weights.pt", "--trust")
    assert "try: small.py:Net" in nncc.refuses("small.py", "--trust")
    assert "--shape 1x3x224x224" in nncc.refuses("small.py:Net", "--trust")
    if not hasattr(torch.jit, "load"):
        with zipfile.ZipFile(nncc.folder / "script.pt", "w") as archive:
            archive.writestr("script/constants.pkl", "")
        assert "The last that has it is 2.15" in nncc.refuses("script.pt", "--trust")


@pytest.mark.parametrize("suffix", [".keras", ".h5"])
def test_keras(api, nncc, suffix):
    import keras

    layers = [keras.layers.Conv2D(4, 3, activation="relu"), keras.layers.GlobalAvgPool2D()]
    net, x = keras.Sequential([keras.Input((8, 8, 3), name="image"), *layers]), noise(2, 8, 8, 3)
    net.save(f"net{suffix}")
    (got,) = nncc.run(f"net{suffix}", {"image": x}, "--trust").values()
    assert_close(got, net(x), 1e-5)
    assert_close(api.compile(net, x)(x), net(x), 1e-5)


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["nncc", "torch", "tensorflow", "onnx"])), ids="-".join
)
def test_any_order_of_imports(nncc, order):
    path = ROOT / "examples/shapes/shapes.onnx"
    use = f"model = nncc.compile('{path}'); x = np.ones(model.inputs[0].shape, 'f'); y = model(x)"
    lines = [f"import {name}" + (f"; {use}" if name == "nncc" else "") for name in order]
    check = """assert (model(torch.tensor(x)).numpy() == y).all()
assert (model(tensorflow.constant(x)) == y).all()"""
    script = "\n".join(["import numpy as np", *lines, check])
    nncc.tool("env", f"PYTHONPATH={ROOT}/python", sys.executable, "-c", script)


@pytest.mark.parametrize("block", [b for b in blocks_of() if b.needs_framework()], ids=str)
def test_the_examples_in_the_docs(nncc, block):
    Examples(nncc).run(block)


def test_a_range_of_sizes_is_exported_as_open(api):
    net = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3, 2), torch.nn.Upsample(scale_factor=2)).eval()
    compiled = api.compile(net, shape=("1..3", 3, "8..40", 16))
    for x in (torch.randn(1, 3, 8, 16), torch.randn(3, 3, 40, 16), torch.randn(2, 3, 13, 16)):
        assert_close(compiled(x).numpy(), net(x).detach().numpy(), 1e-5)
