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


@pytest.mark.parametrize("name", ["matmul", "pointwise", "stem", "strided", "winograd"])
def test_neoverse_n1_is_near_its_own(nncc, name):
    assert inner_loop(nncc, name, "neoverse-n1").fmas_per_cycle("neoverse-n1") >= 1.8


def loops_of(assembly):
    return [
        body
        for _, body in re.findall(
            r"^(\.LBB\w+):\n((?:\t.*\n)*?)\tb[.\w]+\t\1$", assembly, re.MULTILINE
        )
    ]


@pytest.mark.parametrize("name", ["matmul", "pointwise", "strided", "winograd"])
def test_float16_multiplies_by_element_and_spills_nothing(nncc, name):
    flags = ["-mcpu=cortex-a76", "--precision=float16", "--dump=asm"]
    loops = loops_of(nncc("inspect", nncc.save(layer(name)), *flags).stdout)
    body = max(loops, key=lambda body: body.count(".h["))
    assert len(re.findall(r"fmla\tv\d+\.8h, v\d+\.8h, v\d+\.h\[\d\]", body)) >= 64
    assert "fcvt" not in body
    assert "[sp" not in body


def test_cortex_a72_multiplies_bytes_with_no_addition_of_its_own(nncc):
    x = np.zeros((1, 256, 14, 14), np.int8)
    w = (noise(128, 256, 1, 1) * 50).clip(-127, 127).astype(np.int8)
    model = nncc.save(make_model("y = ConvInteger(x, w)", {"x": x}, {"w": w}))
    loops = loops_of(nncc("inspect", model, "-mcpu=cortex-a72", "--dump=asm").stdout)
    body = max(loops, key=lambda body: body.count("sadalp"))
    assert body.count("smull") == body.count("smlal") == body.count("sadalp") >= 12
    assert "addp" not in body
    assert "[sp" not in body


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
def test_code_for_an_in_order_core_is_right(nncc, name):
    channels, side, *_ = CONVOLUTIONS[name]
    feed = {"x": noise(1, channels, side, side)}
    assert_agrees_with_onnx_runtime(nncc, layer(name), feed, "-mcpu=cortex-a53", "--device=qemu")


@pytest.mark.parametrize(
    ("cpu", "hint"),
    [("icelake-server", "prefetcht1"), ("znver3", "prefetchnta"), ("cortex-a72", "pldl2keep")],
)
def test_weights_are_prefetched_into_l2(nncc, cpu, hint):
    loop = "\n".join(inner_loop(nncc, "pointwise", cpu).instructions)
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
    body = max(loops_of(assembly), key=lambda body: body.count("vmla.f32"))
    assert body.count("vmla.f32") >= 8
    assert "vstmia" not in body
