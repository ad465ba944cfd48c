"""Real exports from PyTorch against ONNX Runtime. The Hugging Face models are downloaded."""

import json
import shlex
from collections import Counter

import numpy as np
import pytest

from harness import assert_agrees_with_onnx_runtime, assert_one_build_agrees, noise

torch = pytest.importorskip("torch", reason="./dev frameworks runs these")
torchvision = pytest.importorskip("torchvision")
transformers = pytest.importorskip("transformers")

PICTURE = noise(1, 3, 224, 224)
TOKENS = {"input_ids": np.arange(40)[None] * 7, "attention_mask": (np.arange(40)[None] < 33) * 1}

# The class, its published model, the inputs, and how many attention layers it has.
HUGGING_FACE = {
    "bert": ("BertModel", "google-bert/bert-base-uncased", TOKENS, 12),
    "vit": ("ViTModel", "google/vit-base-patch16-224", {"pixel_values": PICTURE}, 12),
    "detr": ("DetrForObjectDetection", "facebook/detr-resnet-50", {"pixel_values": PICTURE}, 17),
    "wav2vec2": (
        "Wav2Vec2Model",
        "facebook/wav2vec2-base-960h",
        {"input_values": noise(1, 16000)},
        12,
    ),
    "t5": ("T5EncoderModel", "google-t5/t5-small", TOKENS, 6),
}
TORCHVISION = """alexnet convnext_tiny densenet121 efficientnet_b0 efficientnet_v2_s googlenet
    inception_v3 maxvit_t mnasnet0_5 mobilenet_v2 mobilenet_v3_small regnet_y_400mf resnet18
    resnext50_32x4d shufflenet_v2_x0_5 squeezenet1_1 swin_t swin_v2_t vgg11_bn vit_b_32
    wide_resnet50_2 deeplabv3_mobilenet_v3_large fcn_resnet50 lraspp_mobilenet_v3_large"""


class FirstOutput(torch.nn.Module):
    def __init__(self, model, keywords=None):
        super().__init__()
        self.model, self.keywords = model, keywords

    def forward(self, *tensors):
        if self.keywords:
            return self.model(**dict(zip(self.keywords, tensors, strict=True)))[0]
        result = self.model(*tensors)
        return result["out"] if isinstance(result, dict) else result


def export_and_compare(nncc, module, inputs):
    path = nncc.folder / "model.onnx"
    example = tuple(map(torch.from_numpy, inputs.values()))
    torch.onnx.export(module.eval(), example, path, input_names=list(inputs), verbose=False)
    assert_agrees_with_onnx_runtime(nncc, path, inputs, "-mcpu=native", tolerance=1e-3)
    kernels = nncc.build(path, "-mcpu=native")["kernels"]
    for large in (*nncc.folder.glob("model.onnx*"), nncc.folder / "out/libnet.a"):
        large.unlink()
    return Counter(kernel["summary"].split()[0] for kernel in kernels)


@pytest.mark.parametrize("name", HUGGING_FACE)
def test_hugging_face(nncc, name):
    kind, published, inputs, layers = HUGGING_FACE[name]
    # PyTorch cannot export the default attention of T5.
    options = {"attn_implementation": "eager"} if name == "t5" else {}
    model = getattr(transformers, kind).from_pretrained(published, **options)
    kernels = export_and_compare(nncc, FirstOutput(model, list(inputs)), inputs)
    assert kernels["attention"] >= layers
    assert kernels["normalize"] >= layers
    assert not kernels["softmax"]


@pytest.mark.parametrize("name", TORCHVISION.split())
def test_torchvision(nncc, name):
    torch.manual_seed(0)
    segments = name in torchvision.models.list_models(torchvision.models.segmentation)
    model = torchvision.models.get_model(name, **({"weights_backbone": None} if segments else {}))
    side = 299 if name == "inception_v3" else 224
    # Fresh weights let the signal die out, or are zero, and then any output would match.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
        elif isinstance(layer, torch.nn.Linear) and not layer.weight.any():
            layer.reset_parameters()
    with torch.no_grad():
        model.train()(torch.randn(4, 3, side, side))
    export_and_compare(nncc, FirstOutput(model), {"x": noise(1, 3, side, side)})


# How to make it, and the least and the largest side.
OPEN_PICTURES = {
    "dinov2": (lambda: transformers.AutoModel.from_pretrained("facebook/dinov2-small"), 28, 320),
    "segformer": (lambda: transformers.SegformerModel(transformers.SegformerConfig()), 32, 320),
    "swin": (lambda: transformers.SwinModel(transformers.SwinConfig()), 225, 320),
}


@pytest.mark.parametrize("name", OPEN_PICTURES)
def test_open_height_and_width(api, name):
    make, least, most = OPEN_PICTURES[name]
    torch.manual_seed(0)
    torch.onnx.export(
        FirstOutput(make(), ["pixel_values"]).eval(),
        # A trace has Swin's padding only if the example needs it, in every stage.
        (torch.randn(1, 3, 258, 291),),
        "model.onnx",
        input_names=["x"],
        dynamic_axes={"x": {2: "height", 3: "width"}},
        dynamo=False,
    )
    feeds = [{"x": noise(1, 3, *size)} for size in [(least, least), (251, most), (288, 230)]]
    sides = dict.fromkeys(["height", "width"], f"{least}..{most}")
    assert_one_build_agrees(api, "model.onnx", feeds, dim=sides)


def test_mask_r_cnn_needs_one_correction(nncc):
    torch.manual_seed(0)
    flags = {"weights_backbone": None, "min_size": 128, "max_size": 128, "num_classes": 3}
    model = torchvision.models.detection.maskrcnn_resnet50_fpn(**flags).eval()
    torch.onnx.export(model, ([torch.rand(3, 128, 128)],), nncc.folder / "model.onnx", dynamo=False)
    first = nncc("inspect", "model.onnx", "--json")
    hint = json.loads(first.stdout).get("error", {}).get("hint", "")
    nncc.build("model.onnx", *shlex.split(hint))
