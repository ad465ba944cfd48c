import numpy as np
import pytest

from harness import noise

tf = pytest.importorskip("tensorflow", reason="./dev frameworks runs these")
keras = pytest.importorskip("keras")

FAMILIES = [
    "ConvNeXtTiny",
    "DenseNet121",
    "EfficientNetB0",
    "EfficientNetV2B0",
    "InceptionResNetV2",
    "InceptionV3",
    "MobileNet",
    "MobileNetV2",
    "MobileNetV3Small",
    "NASNetMobile",
    "ResNet50",
    "ResNet50V2",
    "VGG16",
    "Xception",
]


def randomize(model, image):
    """Fresh weights let the signal die out, and then any output would match."""
    rng = np.random.default_rng(0)
    for weight in model.weights:
        if weight.name in ("bias", "beta", "gamma"):
            weight.assign(rng.normal(1 if weight.name == "gamma" else 0, 0.1, weight.shape))
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    model(image, training=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_saved_model_and_tflite_match_tensorflow(nncc, family):
    keras.utils.set_random_seed(0)
    model = getattr(keras.applications, family)(weights=None, classifier_activation=None)
    images = 64 * noise(4, *(size or 224 for size in model.input_shape[1:])) + 128
    randomize(model, images)
    expected, other = model(images[:2]).numpy()
    allowed = 2e-3 * np.abs(expected).max()
    assert np.abs(expected - other).max() > 2 * allowed

    model.export(nncc.folder / "saved", verbose=False)
    converted = tf.lite.TFLiteConverter.from_saved_model(str(nncc.folder / "saved")).convert()
    (nncc.folder / "model.tflite").write_bytes(converted)
    for path in ("saved", "model.tflite"):
        (got,) = nncc.run(path, {"arr_0": images[:1]}).values()
        np.testing.assert_allclose(got[0], expected, rtol=0, atol=allowed, err_msg=path)
    keras.backend.clear_session()
