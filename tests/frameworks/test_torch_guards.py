"""What PyTorch assumed of sizes as it exported a model holds for all that are built."""

import numpy as np
import pytest
import torch
import transformers
from torch.export import Dim

from harness import assert_close, noise


class Net(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def branching(condition):
    return Net(lambda x: x * 2 if condition(*x.shape) else x + 1)


def refusal(api, *arguments, **flags):
    with pytest.raises(api.Error) as caught:
        api.compile(*arguments, **flags)
    return caught.value.message


def assert_agrees(compiled, net, *shapes):
    for shape in shapes:
        x = torch.randn(shape)
        assert_close(compiled(x).numpy(), net(x).detach().numpy(), 1e-4)


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        (lambda n, m: n > 64, "x.shape[0] <= 64, and so not where x.shape[0] is 65"),
        (lambda n, m: n < 8, "x.shape[0] >= 8, and so not where x.shape[0] is 2"),
        (lambda n, m: n % 2, "x.shape[0] % 2 == 0, and so not where x.shape[0] is 3"),
        (lambda n, m: n == 1, "x.shape[0] != 1, and so not where x.shape[0] is 1"),
        (lambda n, m: m == 201, "x.shape[1] != 201"),
        (lambda n, m: n * m > 65000, "<= 65000"),
        (lambda n, m: n > m, "x.shape[0] <= x.shape[1]"),
        (lambda n, m: n == m, "x.shape[0] == x.shape[1]"),
        (lambda n, m: n * m == 3600 and n == m, "x.shape[0] is 60"),
        (lambda n, m: n == 32, "static shape of 32"),
    ],
)
def test_a_branch_on_sizes_is_refused_with_its_condition(api, condition, said):
    net = branching(condition)
    message = refusal(api, net, torch.ones(32, 32), shape=("1..256", "1..256"))
    assert said in message


class TakesAnything(torch.nn.Module):
    """Each model of `transformers` has `**kwargs`, and a tokenizer's result may end up there."""

    def forward(self, pair, *rest, **options):
        return pair[0] * pair[1] - rest[0] + options["bias"]


def test_arguments_within_others_take_ranges(api):
    def tensors(rows):
        return [torch.randn(rows, 3) for _ in range(4)]

    net, (a, b, c, d) = TakesAnything(), tensors(4)
    ranges = dict.fromkeys(["pair_0", "pair_1", "rest_0", "bias"], "1..8x3")
    compiled = api.compile(net, {"arr_0": [a, b], "arr_1": c, "bias": d}, shape=ranges)
    for a, b, c, d in map(tensors, (1, 7)):
        assert_close(compiled(a, b, c, bias=d).numpy(), net([a, b], c, bias=d).numpy(), 1e-6)


def test_a_range_within_a_branch_is_built(api):
    net = branching(lambda n, m: n > 64 or m == 9)
    compiled = api.compile(net, torch.ones(32, 4), shape="1..64x2..8")
    assert_agrees(compiled, net, (1, 2), (33, 5), (64, 8))


@pytest.mark.parametrize(
    ("size", "condition", "flags", "said"),
    [
        (Dim("n", min=2, max=64), None, {"shape": ("2..256", 4)}, "x.shape[0] <= 64"),
        (Dim("n", min=2, max=64), None, {"shape": ("1..64", 4)}, "x.shape[0] >= 2"),
        (Dim("n", min=8), None, {"shape": (7, 4)}, "x.shape[0] >= 8"),
        (Dim("n", min=8), None, {}, "where x.shape[0] is 1"),
        (Dim("n", max=64), None, {"example_inputs": noise(65, 4)}, "is 65"),
        (2 * Dim("n", max=64), None, {"shape": ("4..8", 4)}, "is 5"),
        (Dim.AUTO, lambda n, m: n % 2, {"shape": ("2..8", 4)}, "x.shape[0] % 2 == 0"),
        (Dim.AUTO, lambda n, m: n == 5, {"shape": ("2..8", 4)}, "x.shape[0] != 5"),
    ],
)
def test_a_program_is_built_only_for_what_it_records(api, size, condition, flags, said):
    net = branching(condition or (lambda n, m: True))
    program = torch.export.export(net, (torch.ones(32, 4),), dynamic_shapes=({0: size},))
    assert said in refusal(api, program, **flags)


def test_what_the_translation_to_onnx_assumes_counts_too(api):
    net = Net(lambda x: torch.nn.functional.adaptive_avg_pool2d(x, 4))
    sizes = ({2: Dim.AUTO},)
    program = torch.export.export(net, (torch.ones(1, 2, 16, 16),), dynamic_shapes=sizes)
    assert "x.shape[2]" in refusal(api, program, shape=(1, 2, "8..64", 16))


class Pair(torch.nn.Module):
    def forward(self, x, y):
        return x * 2 if x.shape[0] == y.shape[0] else y


def test_inputs_that_share_a_size(api):
    examples, rows = (torch.ones(4, 3), torch.ones(4, 3)), {0: Dim("n", min=2, max=64)}
    shapes = {"x": ("2..8", 3), "y": ("2..9", 3)}
    assert "y.shape[0] == x.shape[0]" in refusal(api, Pair(), examples, shape=shapes)
    program = torch.export.export(Pair(), examples, dynamic_shapes=(rows, rows))
    compiled, x = api.compile(program, shape={"x": ("2..8", 3)}), noise(8, 3)
    assert_close(compiled(x, x), x * 2)
    with pytest.raises((ValueError, api.Error)):
        compiled(x, x[:5])


def test_an_onnx_program(api):
    net, sizes = branching(lambda n, m: n > 64).eval(), ({0: Dim.DYNAMIC},)
    exported = torch.onnx.export(net, (torch.ones(32, 4),), dynamic_shapes=sizes, verbose=False)
    assert "x.shape[0] <= 64" in refusal(api, exported, shape=("2..65", 4))
    assert_agrees(api.compile(exported, shape=("1..64", 4)), net, (1, 4), (64, 4))


def test_the_command_line(nncc):
    (nncc.folder / "odd.py").write_text("""import torch, numpy as np
class Net(torch.nn.Module):
    def forward(self, x):
        return x * 2 if x.shape[0] % 2 else x + scale
scale = float(np.load("scale.npy")[0])""")
    np.save(nncc.folder / "scale.npy", np.ones(1))
    np.save(nncc.folder / "x.npy", noise(65, 4))
    assert "x.shape[0] % 2 != 0" in nncc.refuses("odd.py:Net", "--trust", "--shape=2..256x4")
    saving = ["run", "odd.py:Net", "--trust", "--feed=x.npy", "--save=scale.npy"]
    assert "this command reads it" in nncc(*saving, status=1).stderr

    net, sizes = branching(lambda n, m: n > 64), ({0: Dim.AUTO},)
    program = torch.export.export(net, (torch.ones(32, 4),), dynamic_shapes=sizes)
    torch.export.save(program, nncc.folder / "net.pt2")
    (symbol,) = program.range_constraints
    assert "is 65" in nncc.refuses("net.pt2", "--trust", f"--dim={symbol}=2..256")
    assert "is 65" in nncc("run", "net.pt2", "--trust", "--feed=x.npy", status=1).stderr
    x = noise(64, 4)
    assert_close(nncc.run("net.pt2", {"x": x}, "--trust", "--shape=2..64x4")["output"], x + 1)


SMALL = {"num_hidden_layers": 1, "hidden_size": 32, "num_attention_heads": 2}


def test_short_cuts_for_one_token_and_for_the_native_size_are_harmless(api):
    """BERT asks whether there is more than one token, and DINOv2 whether there are 256 patches."""
    bert = transformers.BertModel(transformers.BertConfig(**SMALL)).eval()
    net = Net(lambda x: bert(x)[0])
    net.bert = bert
    compiled = api.compile(net, torch.ones(2, 9, dtype=torch.int64), shape=("1..4", "1..128"))
    for ids in (torch.tensor([[7]]), torch.randint(999, (3, 128))):
        assert_close(compiled(ids).numpy(), net(ids).detach().numpy(), 1e-4)

    dino = transformers.Dinov2Model(transformers.Dinov2Config(**SMALL)).eval()
    net = Net(lambda x: dino(x)[0])
    net.dino = dino
    assert api.inspect(net, shape=(1, 3, "28..448", "28..448"))["inputs"]
