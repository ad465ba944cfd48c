import numpy as np
import onnx
import pytest

from harness import assert_close, make_model, noise
from platforms import PLATFORMS

X = noise(1, 16, 12, 12)
REFUSAL = "options.weights is not the whole, aligned weights file of this library"


def network(seed, activation="Relu", equal_biases=False):
    return make_model(
        f"a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1)  b = {activation}(a)  y = Conv(b, w2, b2)",
        {"x": list(X.shape)},
        {
            "w1": noise(16, 16, 3, 3, seed=seed),
            "w2": noise(16, 16, 1, 1, seed=seed),
            "b1": noise(16, seed=seed),
            "b2": noise(16, seed=seed if equal_biases else seed + 1),
        },
    )


def ship_weights(nncc, model, *flags):
    """Replaces the file in `out`, and not the library."""
    nncc("build", nncc.save(model), "--weights=external", "--name", "other", "-o", "other", *flags)
    (nncc.folder / "other/other.weights").replace(nncc.folder / "out/net.weights")


@pytest.mark.parametrize("name", ["glibc", "armv7", "mingw"])
def test_retrained_weights_need_no_relinking(nncc, name):
    platform = PLATFORMS[name]
    assert nncc.build(network(1), "--weights=external", *platform.flags)["weights"] == "external"
    for model in (network(1), network(5, equal_biases=True)):
        expected = nncc.run(model, {"x": X})["y"]
        ship_weights(nncc, model, *platform.flags)
        assert_close(platform.compute(nncc, X, expected), expected, 2e-3)


def test_any_other_file_is_a_status(nncc):
    platform, file = PLATFORMS["glibc"], nncc.folder / "out/net.weights"

    def answer():
        platform.compute(nncc, X, X)
        return platform.cpu

    nncc.build(network(1), "--weights=external")
    assert answer() == "x86-64-v3"
    whole = file.read_bytes()
    header, body = whole[:64], whole[64:]
    for contents in (
        *(whole[:-1], whole + b"\0", bytes(len(whole)), whole[:10]),
        *(whole[:kept].ljust(len(whole), b"\0") for kept in (56, 64, 4096)),
        *(whole[:i] + bytes([whole[i] ^ 1]) + whole[i:][1:] for i in (60, 64, 75, 86, -1)),
        header + body[64:128] + body[:64] + body[128:],
    ):
        file.write_bytes(contents)
        assert REFUSAL in answer()
    ship_weights(nncc, network(1, "Tanh"))
    assert file.stat().st_size == len(whole)
    assert REFUSAL in answer()
    ship_weights(nncc, network(1), "-mcpu=x86-64")
    assert REFUSAL in answer()
    file.unlink()
    assert REFUSAL in answer()

    nncc.build(network(1))
    file.write_bytes(whole)
    assert "this library holds its weights" in answer()


def quantized(input_scale=0.02, inner_scale=0.1, output_scale=0.3, zero=0):
    """With 8-bit ports, whose scales only the library's tables hold."""
    weights = {
        "w": np.random.default_rng(0).integers(-127, 128, (16, 16, 1, 1), np.int8),
        "ws": np.full(16, 0.01, "f"),
        "wz": np.zeros(16, np.int8),
        **{"xs": np.float32(input_scale), "s": np.float32(inner_scale), "z": np.int8(0)},
        **{"ys": np.float32(output_scale), "yz": np.int8(zero)},
    }
    body = """a = DequantizeLinear(x, xs, z)  v = DequantizeLinear<axis = 0>(w, ws, wz)
              b = Conv(a, v)  c = QuantizeLinear(b, s, z)  d = DequantizeLinear(c, s, z)
              e = Conv(d, v)  y = QuantizeLinear(e, ys, yz)"""
    return make_model(body, {"x": (X * 40).astype(np.int8)}, weights)


def test_a_recalibrated_model_needs_its_own_library(nncc):
    platform, x = PLATFORMS["glibc"], (X * 40).astype(np.int8)
    nncc.build(quantized(), "--weights=external")
    expected = nncc.run(quantized(), {"x": x})["y"]
    np.testing.assert_array_equal(platform.compute(nncc, x, expected), expected)
    for change in ({"input_scale": 0.021}, {"output_scale": 0.31}, {"zero": 3}):
        ship_weights(nncc, quantized(**change))
        platform.compute(nncc, x, expected)
        assert REFUSAL in platform.cpu
    # These scales are all in the file.
    expected = nncc.run(quantized(inner_scale=0.13), {"x": x})["y"]
    ship_weights(nncc, quantized(inner_scale=0.13))
    np.testing.assert_array_equal(platform.compute(nncc, x, expected), expected)


def test_only_an_option_skips_the_checksum(nncc):
    nncc.build(network(1), "--weights=external")
    size = (nncc.folder / "out/net.weights").stat().st_size
    (nncc.folder / "app.c").write_text(f"""#include <assert.h>
        #include <stdio.h>
        #include "net.h"
        static _Alignas(64) char file[4 + {size}];
        static nncc_status create(size_t size, int skips) {{
          net_options options = NET_OPTIONS_INIT;
          net_context* context;
          options.size = size;
          options.weights = file + 4;
          options.weights_bytes = {size};
          options.skip_weights_checksum |= skips;
          nncc_status status = net_create(&options, &context);
          net_destroy(context);
          return status;
        }}
        int main(void) {{
          size_t whole = sizeof(net_options);
          size_t shorter = offsetof(net_options, skip_weights_checksum);
          assert(fread(file + 4, {size}, 1, fopen("out/net.weights", "rb")) == 1);
          assert(create(whole, 0) == NNCC_OK && create(shorter, 0) == NNCC_OK);
          file[1000] ^= 1;
          assert(create(whole, 0) == NNCC_ERROR_WEIGHTS && create(whole, 1) == NNCC_OK);
          assert(create(shorter, 1) == NNCC_ERROR_WEIGHTS);
          file[4 + 20] ^= 1;
          assert(create(whole, 1) == NNCC_ERROR_WEIGHTS);
        }}""")
    nncc.tool("cc", "app.c", "-Iout", "out/libnet.a", "-pthread", "-oapp")
    nncc.tool("./app")


@pytest.mark.long
def test_weights_beyond_2_gib(nncc):
    """The source is a file with a hole, so only the two rows that are used are not zero."""
    rows, width = 280_000, 1024
    model = make_model("a = Gather(p, x)  b = Gather(q, x)  y = Add(a, b)", {"x": np.array([0])})
    with (nncc.folder / "tables").open("wb") as file:
        for index, name in enumerate("pq"):
            table = model.graph.initializer.add(
                name=name, data_type=onnx.TensorProto.FLOAT, dims=[rows, width], data_location=1
            )
            table.external_data.add(key="location", value="tables")
            table.external_data.add(key="offset", value=str(index * rows * width * 4))
            file.seek(((index + 1) * rows - 1) * width * 4)
            file.write(noise(width, seed=index).tobytes())
    assert "try: --weights=external" in nncc.refuses(model)
    expected = (noise(width, seed=0) + noise(width, seed=1))[None]
    last = np.array([rows - 1])
    assert nncc.build(model, "--weights=external")["weights_bytes"] > 2**31
    assert_close(PLATFORMS["glibc"].compute(nncc, last, expected), expected)
    (nncc.folder / "out/net.weights").unlink()


def test_weights_that_fit_only_untransformed_are_packed_that_way(nncc):
    """Winograd's transform enlarges the filters several times, and the table fills the rest."""
    body = " ".join(
        f"w{i} = ConstantOfShape<value = float[1] {{{(i + 1) * 1e-3 * np.pi}}}>(n)"
        f"  x{i + 1} = Conv<pads = [1, 1, 1, 1]>(x{i}, w{i})"
        for i in range(4)
    )
    body += " table = ConstantOfShape<value = float[1] {0.3}>(m)  rows = Gather(table, ids)"
    inputs = {"x0": [1, 1024, 96, 96], "ids": np.zeros(1, np.int64)}
    sizes = {"n": [1024, 1024, 3, 3], "m": [400_000, 1024]}
    model = make_model(body, inputs, sizes, ["x4", "rows"])
    result = nncc("inspect", nncc.save(model), "-mcpu=haswell")
    assert "do not fit, so this is built as with --optimize=size" in result.stderr


def test_run_uses_them_too(nncc):
    inside = nncc.run(network(1), {"x": X})["y"]
    np.testing.assert_array_equal(nncc.run(network(1), {"x": X}, "--weights=external")["y"], inside)
