"""The inner loops of CPUs that cannot be timed here, as llvm-mca and the eye would judge them."""

import re

import numpy as np
import pytest

from harness import assert_agrees_with_onnx_runtime, make_model, noise
from inner_loops import product_loops

# Input channels, side, outputs, kernel, stride and dilation.
CONVOLUTIONS = {
    "pointwise": (256, 14, 128, 1, 1, 1),
    "strided_pointwise": (64, 28, 128, 1, 2, 1),
    "awkward_pointwise": (58, 28, 58, 1, 1, 1),
    "stem": (3, 224, 64, 7, 2, 1),
    "small_stem": (3, 224, 32, 3, 2, 1),
    "strided": (256, 14, 256, 3, 2, 1),
    "dilated": (64, 28, 64, 3, 1, 2),
    "winograd": (64, 56, 64, 3, 1, 1),
}


def layer(name):
    if name == "matmul":
        return make_model("y = MatMul(x, w)", {"x": [128, 384]}, {"w": noise(384, 256)})
    channels, side, outputs, kernel, stride, dilation = CONVOLUTIONS[name]
    window = f"strides = {[stride] * 2}, dilations = {[dilation] * 2}, pads = {[kernel // 2] * 4}"
    return make_model(
        f"c = Conv<{window}>(x, w, b)  r = Relu(c)  y = GlobalMaxPool(r)",
        {"x": [1, channels, side, side]},
        {"w": noise(outputs, channels, kernel, kernel), "b": noise(outputs)},
    )


def inner_loop(nncc, name, cpu):
    (loop,) = product_loops(
        nncc("inspect", nncc.save(layer(name)), f"-mcpu={cpu}", "--dump=asm").stdout
    )
    return loop


@pytest.mark.parametrize("name", ["matmul", *CONVOLUTIONS])
def test_cortex_a72_reaches_its_fma_peak(nncc, name):
    loop = inner_loop(nncc, name, "cortex-a72")
    assert all(re.search(r"\.4s, v\d+\.s\[\d\]$", fma) for fma in loop.fmas)
    assert not loop.spills
    # The core has one 128-bit FMA a cycle.
    assert loop.fmas_per_cycle("cortex-a72") >= 0.9


@pytest.mark.parametrize(("cpu", "least"), [("neoverse-n1", 1.8), ("cortex-a53", 0.6)])
@pytest.mark.parametrize("name", ["matmul", "pointwise", "stem", "strided", "winograd"])
def test_other_arm_cores_are_near_theirs(nncc, name, cpu, least):
    assert inner_loop(nncc, name, cpu).fmas_per_cycle(cpu) >= least


@pytest.mark.parametrize("name", ["pointwise", "awkward_pointwise", "strided", "dilated"])
def test_i8mm_takes_little_more_than_half_the_cycles_of_sdot(nncc, name):
    channels, side, outputs, kernel, stride, dilation = CONVOLUTIONS[name]
    x = np.zeros((1, channels, side, side), np.int8)
    w = (noise(outputs, channels, kernel, kernel) * 50).clip(-127, 127).astype(np.int8)
    body = f"y = ConvInteger<strides = {[stride] * 2}, dilations = {[dilation] * 2}>(x, w)"
    model = nncc.save(make_model(body, {"x": x}, {"w": w}))

    def products_per_cycle(attribute, instruction, products):
        flags = ["-mcpu=neoverse-v1", f"-mattr={attribute}", "--dump=asm"]
        (loop,) = product_loops(nncc("inspect", model, *flags).stdout)
        assert all(instruction in line for line in loop.fmas)
        return products * loop.fmas_per_cycle("neoverse-v1")

    assert products_per_cycle("-i8mm", "sdot", 16) <= 0.6 * products_per_cycle("+i8mm", "smmla", 32)


@pytest.mark.parametrize("name", ["awkward_pointwise", "small_stem", "winograd"])
def test_loops_that_load_first_on_cortex_a53_are_right(nncc, name):
    channels, side, *_ = CONVOLUTIONS[name]
    feed = {"x": noise(1, channels, side, side)}
    assert_agrees_with_onnx_runtime(nncc, layer(name), feed, "-mcpu=cortex-a53", "--device=qemu")


@pytest.mark.parametrize(
    ("cpu", "hint"),
    [("icelake-server", "prefetcht1"), ("znver3", "prefetchnta"), ("cortex-a72", "pldl2keep")],
)
def test_weights_are_prefetched_into_l2(nncc, cpu, hint):
    loop = "\n".join(inner_loop(nncc, "strided", cpu).instructions)
    assert set(re.findall(r"prefetch\w+|pld\w+", loop)) == {hint}


@pytest.mark.parametrize(("cpu", "register"), [("x86-64-v3", "%ymm"), ("x86-64-v4", "%zmm")])
@pytest.mark.parametrize("name", ["matmul", "dilated", "winograd"])
def test_x86_uses_its_widest_registers_and_spills_nothing(nncc, name, cpu, register):
    loop = inner_loop(nncc, name, cpu)
    assert len(loop.fmas) >= 24
    assert all(register in fma for fma in loop.fmas)
    assert not loop.spills


@pytest.mark.parametrize("name", ["matmul", "pointwise", "winograd"])
def test_armv7_keeps_its_tile_in_registers(nncc, name):
    assembly = nncc("inspect", nncc.save(layer(name)), "-mcpu=cortex-a7", "--dump=asm").stdout
    loops = re.findall(r"^(\.LBB\w+):\n((?:\t.*\n)*?)\tb\w+\t\1$", assembly, re.MULTILINE)
    body = max((body for _, body in loops), key=lambda body: body.count("vmla.f32"))
    assert body.count("vmla.f32") >= 8
    assert "vstmia" not in body
