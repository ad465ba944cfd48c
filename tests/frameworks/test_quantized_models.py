"""Whole quantized models, which may be as far from a reference as their own runtime is."""

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from huggingface_hub import hf_hub_download
from PIL import Image

import in_float64
from harness import ROOT, noise

CORPUS = ROOT.parent / "shared" / "corpus"
needs_corpus = pytest.mark.skipif(not CORPUS.exists(), reason=f"{CORPUS} is absent")


def test_minilm(nncc):
    path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    # ONNX Runtime's unfused graph would be no fair reference: it shares the peer's float rounding.
    reference, peer = in_float64.evaluator(path), onnxruntime.InferenceSession(path)
    ours, theirs = [], []
    for seed in range(40):
        ids = np.random.default_rng(seed).integers(1000, 20000, (1, 128))
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        exact, other = (engine.run(None, inputs)[0] for engine in (reference, peer))
        (got,) = nncc.run(path, inputs).values()
        ours.append(np.linalg.norm(got - exact) / np.linalg.norm(exact))
        theirs.append(np.linalg.norm(other - exact) / np.linalg.norm(exact))
    print(f"nncc differs by {np.mean(ours):.4f}, and ONNX Runtime by {np.mean(theirs):.4f}")
    # Both agree to 1e-6 until some rounding tips, and then by chance.
    gaps = np.subtract(ours, theirs)
    assert gaps.mean() <= 3 * gaps.std() / np.sqrt(len(gaps))
    assert min(ours) < 1e-5 and max(ours) <= 1.25 * max(theirs)


def lite_result(path, pixels, resolver):
    lite = Interpreter(str(path), experimental_op_resolver_type=resolver)
    lite.allocate_tensors()
    lite.set_tensor(lite.get_input_details()[0]["index"], pixels)
    lite.invoke()
    return lite.get_tensor(lite.get_output_details()[0]["index"])


@needs_corpus
def test_deeplab(nncc):
    path = CORPUS / "coral/deeplabv3_mnv2_dm05_pascal_quant.tflite"
    photo = Image.open(CORPUS / "tflite-support/cats_and_dogs.jpg").resize((513, 513))
    pixels = np.asarray(photo)[None]
    plain = lite_result(path, pixels, OpResolverType.BUILTIN_REF)
    (got,) = nncc.run(path, {"arr_0": pixels}).values()
    ours = (got != plain).mean()
    theirs = (lite_result(path, pixels, OpResolverType.AUTO) != plain).mean()
    print(f"nncc differs in {ours:.5f} of the pixels, and XNNPACK in {theirs:.5f}")
    assert len(np.unique(plain)) > 1 and ours <= theirs


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("bits", [4, 8, 12])
def test_fake_quant(nncc, bits, narrow):
    import tensorflow as tf

    flags = {"num_bits": bits, "narrow_range": narrow}
    kernel, limits = noise(3, 3, 4, 5), np.linspace(0.5, 3, 5, dtype="f")

    def layer(x):
        x = tf.quantization.fake_quant_with_min_max_args(x, -1.3, 2.1, **flags)
        w = tf.quantization.fake_quant_with_min_max_vars_per_channel(
            kernel, -limits, 1.1 * limits, **flags
        )
        y = tf.nn.relu(tf.nn.conv2d(x, w, 1, "SAME") + noise(5))
        return {"x": x, "y": tf.quantization.fake_quant_with_min_max_vars(y, 0.0, 9.0, **flags)}

    x = noise(2, 9, 9, 4)
    function = tf.function(layer, autograph=False).get_concrete_function(tf.TensorSpec(x.shape))
    tf.saved_model.save(tf.Module(), nncc.folder / "saved", function)
    got = nncc.run("saved", {"x": x})
    for name, expected in layer(x).items():
        gaps = abs(got[name] - expected.numpy())
        assert (gaps > 1e-5).mean() < 0.005 and gaps.max() < 9.1 / (2**bits - 2)
    assert ("layers stay float" in nncc("inspect", "saved").stdout) == (bits <= 8)


# The converter has no hard swish of 16 bits.
@pytest.mark.parametrize(
    ("family", "mode"),
    [
        *(("MobileNetV3Small", mode) for mode in ("int8", "weights")),
        *(("EfficientNetB0", mode) for mode in ("int8", "int16", "weights")),
    ],
)
def test_what_the_converter_makes_of_keras_applications(nncc, family, mode):
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, family)(
        weights=None, input_shape=(64, 64, 3), include_top=False
    )
    x = 255 * np.random.default_rng(0).random((8, 64, 64, 3), "f")
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0
    model(x, training=True)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode != "weights":
        converter.representative_dataset = lambda: ([row[None]] for row in x)
    if mode == "int16":
        wide = tf.lite.OpsSet.EXPERIMENTAL_TFLITE_BUILTINS_ACTIVATIONS_INT16_WEIGHTS_INT8
        converter.target_spec.supported_ops = [wide]
    path = nncc.folder / "model.tflite"
    path.write_bytes(converter.convert())
    (got,) = nncc.run(path, {"arr_0": x[:1]}).values()
    exact, theirs = model(x[:1]).numpy(), lite_result(path, x[:1], OpResolverType.BUILTIN_REF)
    print(np.linalg.norm(got - exact), np.linalg.norm(theirs - exact), np.linalg.norm(exact))
    assert np.linalg.norm(got - exact) <= 1.2 * np.linalg.norm(theirs - exact)
