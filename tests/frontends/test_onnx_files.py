"""Model files as people have them, and what is said about those that will not do."""

import gzip
import io
import pickle
import random
import tarfile
import zipfile

import numpy as np
import onnx
import pytest

from harness import assert_close, floats, make_model, noise, small_cnn

X, W = noise(2, 3), noise(3, 4, seed=1)


def product():
    return make_model("y = MatMul(x, w)", {"x": X}, {"w": W})


def with_external_weights(folder, location="weights.bin", offset=12):
    """Writes the model into `folder`, and returns what belongs in the weights' file."""
    model = product()
    weight = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weight, location, offset, W.nbytes)
    weight.ClearField("raw_data")
    folder.mkdir(parents=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return bytes(offset) + W.tobytes()


def test_external_weights_at_an_offset_from_another_folder(nncc):
    folder = nncc.folder / "modèles" / "a b"
    data = with_external_weights(folder)
    (folder / "weights.bin").write_bytes(data)
    assert_close(nncc.run(folder / "model.onnx", {"x": X})["y"], X @ W)


def test_a_download_cache_of_symbolic_links(nncc):
    blobs, snapshot = nncc.folder / "blobs", nncc.folder / "snapshot"
    data = with_external_weights(blobs)
    (blobs / "hash").write_bytes(data)
    snapshot.mkdir()
    (snapshot / "net.onnx").symlink_to("../blobs/model.onnx")
    (snapshot / "weights.bin").symlink_to("../blobs/hash")
    assert_close(nncc.run(snapshot / "net.onnx", {"x": X})["y"], X @ W)


def test_missing_or_short_external_weights_are_named(nncc):
    data = with_external_weights(nncc.folder / "m")
    assert "weights.bin': No such file" in nncc.refuses("m/model.onnx")
    (nncc.folder / "m/weights.bin").write_bytes(data[:-1])
    assert "weights.bin' is too short" in nncc.refuses("m/model.onnx")


@pytest.mark.parametrize(
    "location", ["../weights.bin", "sub/../../weights.bin", "{folder}/weights.bin"]
)
def test_external_weights_outside_the_folder_are_refused(nncc, location):
    data = with_external_weights(nncc.folder / "m", location.format(folder=nncc.folder))
    (nncc.folder / "weights.bin").write_bytes(data)
    assert "outside the model's folder" in nncc.refuses("m/model.onnx")


def test_weights_listed_as_inputs_are_constants(nncc):
    model = make_model("y = MatMul(x, w)", {"w": W, "x": X}, {"w": W})
    model.ir_version = 3
    assert [tensor["name"] for tensor in nncc.build(model)["inputs"]] == ["x"]


def test_weights_in_typed_fields_float16_and_sparse(nncc):
    model = make_model("f = Cast<to = 1>(h)  s = Add(f, sparse)  y = Add(x, s)", {"x": [3]})
    model.graph.initializer.append(
        onnx.helper.make_tensor("h", onnx.TensorProto.FLOAT16, [3], [1, -2, 0.5])
    )
    values = onnx.helper.make_tensor("sparse", onnx.TensorProto.FLOAT, [1], [10])
    indices = onnx.helper.make_tensor("", onnx.TensorProto.INT64, [1], [2])
    model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, indices, [3]))
    assert_close(nncc.run(model, {"x": floats([0, 0, 0])})["y"], [1, -2, 10.5])


def test_nodes_in_any_order(nncc):
    assert_close(nncc.compute("y = Neg(b)  b = Abs(a)  a = Add(x, x)", {"x": X}), -abs(2 * X))


def test_the_format_comes_from_the_content(nncc):
    assert nncc.build(nncc.save(product(), "model.tflite"))["outputs"][0]["shape"] == [2, 4]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a = Add(x, y)  y = Neg(a)", "cycle"),
        ("y = Add(x, nowhere)", "node 'y' (Add): 'nowhere' is neither an input"),
        ("y = Neg(x)  y = Abs(x)", "'y' is the output of two nodes"),
        ("y = Relu<alpha = 1.0>(x)", "the attribute 'alpha' is not supported"),
        ("y = Relu(x, x)", "more inputs than opset 13 allows"),
        ("y = Softmax<axis = 1.0>(x)", "should have the type INT"),
        ("y = Softmax<axis = 2>(x)", "axis 2 is out of range for rank 2"),
        ("y = MatMul(x, x)", "cannot multiply matrices of types float32[2, 3] and float32[2, 3]"),
        ("y = Concat(x, x)", "the attribute 'axis' is missing"),
        ("s = Cast<to = 7>(x)  y = Reshape(x, s)", "'s' decides a size"),
        ("y = Cast<to = 8>(x)", "between strings and numbers"),
        ("y = Cast<to = 14>(x)", "COMPLEX64 is not supported"),
        ("s = Constant<value_ints = [99999, 99999, 2, 3]>()  y = Expand(x, s)", "too large"),
    ],
)
def test_a_faulty_graph_is_explained(nncc, body, message):
    assert message in nncc.refuses(make_model(body, {"x": X}))


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ("strides = [0, 1]", "strides [0, 1] are out of range"),
        ("group = 0", "cannot form 0 groups"),
        ("group = 2", "the input has 4 channels, and the weights expect 8"),
        ("dilations = [9, 1]", "the kernel spans 19"),
        ("kernel_shape = [5, 5]", "the weights have [3, 3]"),
        ("pads = [1, 1]", "expected 4 pads"),
        ('auto_pad = "SAME"', "nncc knows 'NOTSET'"),
    ],
)
def test_a_faulty_convolution_is_explained(nncc, attributes, message):
    model = make_model(
        f"y = Conv<{attributes}>(x, w)", {"x": [1, 4, 8, 8]}, {"w": noise(2, 4, 3, 3)}
    )
    assert message in nncc.refuses(model)


def test_one_error_lists_every_unsupported_operator(nncc):
    body = "a = com.microsoft.Tokenizer(x)  b = Frob(a)  c = Frob(b)  y = example.Relu(c)"
    listed = "ai.onnx.Frob (2 nodes), com.microsoft.Tokenizer (1 node), example.Relu (1 node)"
    assert listed in nncc.refuses(make_model(body, {"x": X}))


def test_a_newer_ir_version_compiles_with_a_warning(nncc):
    model = product()
    model.ir_version = 99
    assert "warning: the model has ONNX IR version 99" in nncc("build", nncc.save(model)).stderr


@pytest.mark.parametrize("opset", [0, onnx.defs.onnx_opset_version() + 1])
def test_an_unknown_opset_is_never_read_as_a_known_one(nncc, opset):
    assert f"uses opset {opset}" in nncc.refuses(
        make_model("y = Softmax(x)", {"x": X}, opset=opset)
    )


def test_the_newest_opset_is_known(nncc):
    y = nncc.compute("y = Neg(x)", {"x": X}, opset=onnx.defs.onnx_opset_version())
    assert_close(y, -X)


def zip_of(*names):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, "content")
    return buffer.getvalue()


def tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("model.onnx"))
    return buffer.getvalue()


NOT_MODELS = {
    "empty": (b"", "an empty file"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
    "html": (b"\n\n<!DOCTYPE html>\n<html><body>Not found</body></html>", "an HTML page"),
    "cut_off": (product().SerializeToString()[:-30], "cut off"),
    "zip": (zip_of("model.onnx"), "a ZIP archive"),
    "zip_with_like_names": (zip_of("metadata.pkl", "my_constants.pkl.txt"), "a ZIP archive"),
    "cut_off_zip": (zip_of("m/data.pkl", "m/constants.pkl")[:-30], "cut off"),
    "gzip": (gzip.compress(b"model", mtime=0), "a gzip archive"),
    "tar": (tar(), "a tar archive"),
    "hdf5": (b"\x89HDF\r\n\x1a\n" + bytes(64), "Keras"),
    "keras": (zip_of("config.json", "model.weights.h5"), "a Keras model"),
    "state_dict": (zip_of("archive/data.pkl", "archive/data/0"), "state dict"),
    "old_state_dict": (pickle.dumps({"weight": 1}, 2), "state dict"),
    "torchscript": (zip_of("m/data.pkl", "m/constants.pkl"), "TorchScript"),
    "caffe": (b"\x0a\x03net\xa2\x06\x02\x0a\x00", "a Caffe model"),
    "caffe_text": (b'name: "net"\nlayer {\n  type: "Input"\n}\n', "a Caffe network"),
    "core_ml": (b"\x08\x04\x12\x00\xa2\x1f\x00", "a Core ML model"),
    "tflite": (b"\x1c\x00\x00\x00TFL3" + bytes(32), "TFLite"),
    "safetensors": (b'\x08\x00\x00\x00\x00\x00\x00\x00{"a":{}}', "safetensors"),
    "noise": (np.random.default_rng(0).bytes(999), "not an ONNX, TensorFlow"),
}


@pytest.mark.parametrize("kind", NOT_MODELS)
def test_other_files_are_named_for_what_they_are(nncc, kind):
    content, message = NOT_MODELS[kind]
    (nncc.folder / "model.onnx").write_bytes(content)
    error = nncc.refuses("model.onnx")
    assert error.startswith("error: model.onnx: ")
    assert message in error
    assert "try: " in error


def test_a_missing_file_or_a_folder(nncc):
    assert "'absent.onnx': No such file" in nncc.refuses("absent.onnx")
    assert "is a folder" in nncc.refuses(".")


def test_damage_anywhere_never_crashes_the_import(nncc):
    model = small_cnn()
    for weight in list(model.graph.initializer):
        model.graph.input.append(onnx.helper.make_tensor_value_info(weight.name, 1, weight.dims))
    del model.graph.initializer[:]
    whole, chance = model.SerializeToString(), random.Random(1)
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] = chance.choice([0, 1, 2, 3, 7, 64, 127, 255])
        (nncc.folder / "model.onnx").write_bytes(damaged)
        assert nncc("inspect", "model.onnx", status=None).returncode in (0, 1), damaged.hex()
