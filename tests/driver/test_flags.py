import numpy as np
import pytest

from harness import assert_close, floats, make_model, noise

X = noise(2, 3)


def relu(*shape):
    return make_model("y = Relu(x)", {"x": list(shape)})


def input_shapes(manifest):
    return {tensor["name"]: tensor["shape"] for tensor in manifest["inputs"]}


@pytest.mark.parametrize("batch", [-1, 4294967295, None, "?", "N", "batch_size", "unk__6"])
def test_an_unknown_batch_becomes_one_with_a_note(nncc, batch):
    assert "taking a batch of 1" in nncc("build", nncc.save(relu(batch, 3))).stderr
    assert input_shapes(nncc.build(relu(batch, 3))) == {"x": [1, 3]}
    assert input_shapes(nncc.build(relu(batch, 3), "--shape", "4x3")) == {"x": [4, 3]}


def test_other_unknown_sizes_show_the_flags_to_add(nncc):
    assert nncc.refuses(relu(1, 3, "height", "width")) == (
        "error: model.onnx: input 'x' has shape [1, 3, height, width], "
        "and nncc needs sizes for 'height' and 'width'\n  try: --dim height=224 --dim width=224\n"
    )
    assert "try: --shape x=1x3x1..512" in nncc.refuses(relu(None, 3, None))
    assert "try: --dim length=1" in nncc.refuses(relu("length"))
    assert "try: --dim 'a;b=1..512'" in nncc.refuses(relu(1, "a;b"))


def test_a_name_learned_from_one_input_sizes_the_others(nncc):
    model = make_model("y = Add(a, b)", {"a": ["n", "w"], "b": ["n", "w"]})
    assert input_shapes(nncc.build(model, "--shape", "b=2,5")) == {"a": [2, 5], "b": [2, 5]}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--shape 2x4", "has shape [n, 3], but --shape gives [2, 4]"),
        ("--shape 2x3x1", "but --shape gives [2, 3, 1]"),
        ("--shape z=2x3", "--shape names 'z', but the inputs are 'x'"),
        ("--dim m=2", "--dim names 'm', but the inputs have 'n'"),
        ("--dim n=2 --shape 3x3", "--dim sets 'n' to 2"),
        ("--dim n=99999999999", "too large"),
        ("--output yy", "no such tensor\n  try: 'y'"),
        ("--bind x=absent.npy", "No such file"),
        ("--output out", "for where to write, -o or --save"),
        ("--shape 1x4", "try: export the model again"),
    ],
)
def test_flags_that_do_not_fit_the_model(nncc, flags, message):
    assert message in nncc.refuses(relu("n", 3), *flags.split())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--hurry-up", "nncc build has no flag '--hurry-up'\n  try: nncc build --help"),
        ("--mpcu=native", "try: -mcpu, or"),
        ("--cpu native", "try: -mcpu, or"),
        ("--time 5", "it is for 'tune'"),
        ("-optimize=size", "try: --optimize"),
        ("--cache-size 500", "K, M or G"),
        ("--cache-size=-1G", "K, M or G"),
        ("-mcpu=toaster", "nncc targets"),
        ("--target=cuda", "the only back end is llvm"),
        ("-mcpu=cortex-a27", "-mcpu=cortex-a"),
        ("-mcpu=", "has no value"),
        ("-mtriple=wasm32", "not supported"),
        ("-mattr=avx2", "not +feature or -feature"),
        ("--shape 1x-1", "'-1' is not a size"),
        ("--shape 1xx3", "'' is not a size"),
        ("--dim n", "expected NAME=SIZE"),
        ("--dim n=8..1", "8..1"),
        ("--bind x=maybe", "must be a number"),
        ("--input x --input x", "given twice"),
        ("--threads 0", "--threads"),
        ("-j many", "--jobs"),
        ("--optimize=fast", "--optimize"),
        ("--dump=all", "--dump"),
        ("--dump=ir:fold", "fold_padding"),
        ("--device gpu", "local, qemu, ssh://"),
        ("--name 3d-net", "try: --name model_3d_net"),
        ("--name pthread", "would hide the system's header pthread.h"),
        ("extra.onnx", "extra.onnx"),
    ],
)
def test_wrong_usage_has_status_2(nncc, flags, message):
    assert message in nncc.refuses(relu("n", 3), *flags.split(), status=2)


def test_a_missing_or_unknown_command(nncc):
    assert "no command" in nncc(status=2).stderr
    assert "'biuld' is not a command" in nncc("biuld", "model.onnx", status=2).stderr
    assert "try: nncc log show" in nncc("log", "shwo", status=2).stderr
    assert "MODEL is required" in nncc("build", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("build model.onnx -o libnet.a", 2, "try: -o out --name net"),
        ("run model.onnx photo.jpg", 2, "try: --feed photo.jpg"),
        ("run model.onnx --save y.txt", 2, "try: --save y.npz"),
        ("verify model.onnx --rtol tight", 2, "try: --rtol 1e-3"),
        ("tune model.onnx --report absent/r.html", 1, "cannot write 'absent/r.html'"),
    ],
)
def test_mistakes_are_found_before_the_model_is_read(nncc, arguments, status, message):
    assert message in nncc(*arguments.split(), status=status).stderr


@pytest.mark.parametrize(
    "command",
    ["", "build", "tune", "run", "bench", "inspect", "verify", "targets", "log", "log show"],
)
def test_each_help_has_examples(nncc, command):
    text = nncc("help", *command.split()).stdout
    examples = text.partition("Examples:\n")[2].splitlines()
    assert examples
    assert all(example.startswith(f"  nncc {command}") for example in examples)


def test_source_that_needs_an_absent_package(nncc):
    (nncc.folder / "net.py").write_text("import absent_framework")
    assert "set NNCC_PYTHON" in nncc.refuses("net.py:Net", "--trust")


def test_help_and_version(nncc):
    assert "verify" in nncc("--help").stdout
    assert "\n  -mcpu CPU" in nncc("build", "--help").stdout
    assert nncc("--version").stdout.startswith("nncc ")


@pytest.mark.parametrize(
    "flags",
    [
        ["--target=llvm", "-mcpu=cortex-a72"],
        ["--target=llvm -mcpu=cortex-a72"],
        ["-mcpu", "cortex-a72", "-mtriple=aarch64-linux-gnu"],
    ],
)
def test_ways_to_name_a_target(nncc, flags):
    target = nncc.build(relu(3), *flags)["target"]
    assert target == {
        "triple": "aarch64-unknown-linux-gnu",
        "cpu": "cortex-a72",
        "features": ["neon"],
    }


def test_features_can_be_taken_away(nncc):
    assert "avx" not in nncc.build(relu(3), "-mattr=-avx")["target"]["features"]


def test_cutting_the_graph_around_an_unsupported_operator(nncc):
    model = make_model("a = Frob(x)  b = Neg(a)  c = Add(b, z)  y = Frob(c)", {"x": X, "z": X})
    assert_close(nncc.run(model, {"a": X}, "--input", "a", "--output", "b")["b"], -X)
    manifest = nncc.build(
        model, "--input", "a", "--shape", "a=2x3", "--output", "c", "--output", "b"
    )
    assert list(input_shapes(manifest)) == ["a", "z"]
    assert [tensor["name"] for tensor in manifest["outputs"]] == ["c", "b"]


def test_a_cut_takes_its_type_from_what_precedes_it(nncc):
    model = make_model("t = Transpose(x)  i = Cast<to = 6>(t)  y = Neg(i)", {"x": X})
    assert nncc.build(model, "--input", "i")["inputs"] == [
        {"name": "i", "dtype": "int32", "shape": [3, 2]}
    ]


def test_a_weight_can_become_an_input(nncc):
    model = make_model("y = Mul(x, w)", {"x": X}, {"w": floats([1, 1, 1])})
    assert_close(
        nncc.run(model, {"x": X, "w": floats([1, 2, 3])}, "--input", "w")["y"], X * [1, 2, 3]
    )


def test_binding_a_number_a_bool_and_a_file(nncc):
    inputs = {"x": X, "keep": floats(1), "on": np.array(True), "shape": np.array([0, 0])}
    model = make_model("a = Mul(x, keep)  b = Where(on, a, x)  y = Reshape(b, shape)", inputs)
    np.save(nncc.folder / "shape.npy", [3, 2])
    flags = ["--bind", "keep=0.5", "--bind", "on=true", "--bind", "shape=shape.npy"]
    assert_close(nncc.run(model, {"x": X}, *flags)["y"], X.reshape(3, 2) / 2)
    assert "int64 cannot hold" in nncc.refuses(model, "--bind", "shape=0.5")
