"""--report, as a browser draws it, and --dot, as Graphviz reads it."""

import json
from html.parser import HTMLParser

import numpy as np

from harness import make_model, noise, small_cnn

HOSTILE = '</script><img src=x onerror="document.body.remove()"> \\N &lt; {0}'


class Page(HTMLParser):
    """The elements that a browser has made, and the text outside the scripts."""

    def __init__(self, nncc, name="page.html"):
        super().__init__()
        self.elements, self.texts = [], []
        browser = [
            "chromium",
            "--headless",
            "--no-sandbox",
            f"--user-data-dir={nncc.folder}/browser",
        ]
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        self.feed(nncc.tool(*browser, *offline, "--dump-dom", (nncc.folder / name).as_uri()))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.texts.append(data)

    def count(self, tag, kind):
        return sum(name == tag and each.get("class") == kind for name, each in self.elements)

    def is_sound(self):
        attributes = [pair for _, each in self.elements for pair in each.items()]
        return not any(
            name in ("src", "href") or "NaN" in str(value) or "Infinity" in str(value)
            for name, value in attributes
        ) and not any("NaN" in text or "undefined" in text for text in self.texts)


def branches():
    model = make_model(
        """a = MatMul(x, v)  b = MatMul(z, w)  c = Concat<axis = 1>(a, b)
           d = Softmax(b)  y = Softmax(c)""",
        {"x": [4, 8], "z": [4, 9]},
        {"v": noise(8, 16), "w": noise(9, 16)},
        outputs=("y", "d"),
    )
    for node in model.graph.node:
        node.name = node.output[0]
    model.graph.node[0].name = HOSTILE
    return model


def test_the_error_of_each_layer_is_drawn(nncc):
    np.savez(nncc.folder / "samples.npz", x=noise(40, 16, 24, 24))
    model = small_cnn()
    model.graph.node[0].name = HOSTILE
    flags = ["--precision=int8", "--calibration=samples.npz", "--report=page.html"]
    nncc("inspect", nncc.save(model), *flags)
    page = Page(nncc)
    assert page.is_sound()
    assert "Error by layer" in page.texts
    assert {"type", "int8", "float32"} <= set(page.texts)
    assert sum("float, since no quicker 8-bit form" in text for text in page.texts) == 1
    assert any(text.startswith("</script><img") and "\n" in text for text in page.texts)


def test_each_command_draws_its_kernels(nncc):
    model = nncc.save(small_cnn())
    kernels = len(nncc.build(model)["kernels"])
    for command, flags in [("inspect", []), ("bench", []), ("tune", ["--trials=3"])]:
        nncc(command, model, "--report", "page.html", *flags)
        page = Page(nncc)
        assert page.is_sound()
        assert page.count("div", "row kernel") == kernels
        assert page.count("circle", "pick") >= 4 and page.count("rect", "pick") >= 3
        assert page.count("path", "curve") == (command == "tune")
        assert any("all times are estimates" in text for text in page.texts) == (
            command == "inspect"
        )


def test_a_name_stays_text(nncc):
    nncc("inspect", nncc.save(branches()), "--report", "page.html")
    page = Page(nncc)
    assert page.is_sound() and HOSTILE in page.texts


def test_a_model_that_only_copies(nncc):
    nncc("inspect", nncc.save(make_model("y = Identity(x)", {"x": [1]})), "--report", "page.html")
    page = Page(nncc)
    assert page.is_sound() and page.count("div", "row port") == 2


def test_the_graph_has_the_flow_of_data(nncc):
    (nncc.folder / "g.dot").write_text(nncc("inspect", nncc.save(branches()), "--dot").stdout)
    graph = json.loads(nncc.tool("dot", "-Tjson", "g.dot"))
    texts = [[op["text"] for op in node["_ldraw_"] if "text" in op] for node in graph["objects"]]
    names = [
        f"port {lines[0]}" if node["shape"] == "ellipse" else lines[1]
        for node, lines in zip(graph["objects"], texts, strict=True)
    ]
    assert {(names[edge["tail"]], names[edge["head"]]) for edge in graph["edges"]} == {
        ("port x", HOSTILE),
        ("port z", "b"),
        ("b", "d"),
        (HOSTILE, "y"),
        ("b", "y"),
        ("y", "port y"),
        ("d", "port d"),
    }


def test_there_is_no_picture_of_what_does_not_compile(nncc):
    model = nncc.save(make_model("y = Relu(x)", {"x": [1, "h", "w"]}))
    assert "--dim h=" in nncc("inspect", model, "--dot", status=1).stderr
