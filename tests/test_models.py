import pytest
import torch
from scenes import TINY_DEFAULT, TINY_PAPER, hazed, randomise_last_layers, scene
from torch.nn import functional as F

from drncli.config.loading import load_config, preset_names
from drncli.images.in_memory import from_array
from drncli.inference.engine import Engine
from drncli.inference.runtimes.torch_runtime import TorchRuntime
from drncli.inference.settings import Settings
from drncli.model.blocks import SmoothDilatedConv
from drncli.model.paper.config import PaperModel
from drncli.model.sampling import resize, upsample, whole
from drncli.weights.reading import read_weights
from drncli.weights.store import as_model, load_network


@pytest.fixture(scope="module", params=["default", "dcp", "paper"])
def model(request):
    torch.manual_seed(0)
    if request.param == "paper":
        network = PaperModel(widths=(8, 8, 8, 8), growth=4, detail_width=8).build().eval()
        randomise_last_layers(network)
        return network
    return as_model(read_weights(request.param))


def tensor(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (2, 3), (33, 31), (46, 62)])
@torch.no_grad()
def test_any_size_gives_the_named_outputs(model, size):
    outputs = model(torch.rand(2, 3, *size))
    for name, value in outputs._asdict().items():
        assert value.shape == (2, 1 if name == "transmission" else 3, *size)
        assert value.isfinite().all()
    assert 0 <= outputs.final.min() <= outputs.final.max() <= 1


@torch.no_grad()
def test_every_correction_fades_with_strength(model, hazy):
    image = tensor(hazy)
    changes = [float((model(image, strength).final - image).abs().mean()) for strength in (0, 0.01, 0.5, 1)]
    assert changes[0] == 0
    assert changes == sorted(changes)
    assert 0 < changes[1] < 0.03 * changes[3]


@torch.no_grad()
def test_tiles_equal_the_untiled_result(model):
    pixels, cpu = hazed(scene(1, 263, 341)), torch.device("cpu")
    engine = Engine(TorchRuntime(model, cpu), workers=2, tile=64)
    image = engine.prepare(from_array(pixels), Settings())
    tiled = engine.outputs(image, engine.estimate(image, Settings()))
    for name, value in model(tensor(pixels))._asdict().items():
        torch.testing.assert_close(torch.from_numpy(tiled[name]).permute(2, 0, 1), value[0], atol=2e-4, rtol=0)


@torch.no_grad()
def test_a_result_does_not_depend_on_its_batch(model, hazy):
    image = tensor(hazy)
    together = model(torch.cat([image, torch.rand_like(image)])).final[:1]
    torch.testing.assert_close(together, model(image).final, atol=1e-4, rtol=0)


@pytest.mark.parametrize("dilation", [2, 3, 5])
def test_sdc_has_no_gridding(dilation):
    def reach(smooth):
        layer, image = SmoothDilatedConv(1, dilation, smooth), torch.zeros(1, 1, 31, 31, requires_grad=True)
        torch.nn.init.ones_(layer.dilated.weight)
        layer(image)[0, 0, 15, 15].backward()
        return image.grad[0, 0, 15 - dilation : 16 + dilation, 15 - dilation : 16 + dilation] != 0

    assert reach(smooth=True).all()
    assert reach(smooth=False).sum() == 9


def test_paper_model_has_the_papers_size_and_parts():
    network = PaperModel().build()
    assert 11.5e6 < sum(parameter.numel() for parameter in network.parameters()) < 13e6
    assert [branch.dilated.dilation[0] for branch in network.drn.wide.branches] == [1, 3, 5]
    assert [branch.shared.shape[-1] for branch in network.drn.wide.branches[1:]] == [5, 9]


def test_each_preset_differs_from_the_paper_only_as_named():
    paper = load_config("paper").model_dump()
    expected = {
        "no-drn": {"drn"},
        "no-sdc": {"sdc"},
        "l1-only": {"perceptual", "reconstruction"},
        "l1-perceptual": {"reconstruction"},
    }
    assert set(preset_names()) == {*expected, "paper", "paper-quick", "default", "finetune"}
    for name, keys in expected.items():
        tree = load_config(name).model_dump()
        assert {
            key for part in ("model", "loss", "train") for key in tree[part] if tree[part][key] != paper[part][key]
        } == keys


def test_the_quick_preset_has_the_papers_layers_and_five_losses():
    quick, paper = load_config("paper-quick"), load_config("paper")
    assert quick.model.build().start_from(paper.model.build()) == []
    assert [name for name, weight in quick.loss if weight] == [name for name, weight in paper.loss if weight]


@pytest.mark.parametrize(("name", "preset"), [("default", "default"), ("paper", "paper-quick")])
def test_a_shipped_model_is_its_presets(name, preset):
    assert load_network(name).config == load_config(preset).model


@torch.no_grad()
def test_the_default_drn_leaves_flat_areas_alone():
    assert load_network("default").drn(torch.full((1, 3, 40, 40), 0.7)).abs().max() < 1e-5


def test_resampling_matches_torch():
    grid, large = torch.rand(1, 2, 5, 7), torch.rand(1, 3, 40, 63)
    bilinear = F.interpolate(grid, (40, 63), mode="bilinear")
    torch.testing.assert_close(upsample(grid, whole(large)), bilinear)
    torch.testing.assert_close(resize(grid, 40, 63), bilinear)
    torch.testing.assert_close(resize(large, 8, 9), F.avg_pool2d(large, (5, 7)))


@pytest.mark.parametrize(
    ("preset", "change", "fresh"),
    [
        ("default", "tone=false", []),
        ("default", "detail_width=16", ["drn"]),
        ("default", "drn=false", []),
        ("default", "widths=[8,8,8,16]", None),
        ("paper", "sdc=true", []),
        ("paper", "sdc=false", ["drn"]),
        ("paper", "growth=8", None),
    ],
)
def test_starting_from_weights_takes_what_fits_or_refuses(preset, change, fresh):
    tiny = TINY_PAPER if preset == "paper" else TINY_DEFAULT
    start, network = (load_config(preset, [*tiny, *more]).model.build() for more in ([], [change]))
    assert network.start_from(start) == fresh
    assert torch.equal(next(network.parameters()), next(start.parameters())) == (fresh is not None)
