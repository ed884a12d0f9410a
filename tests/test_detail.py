"""`detail` is what the DRN adds, and its map hides nothing."""

import re

import numpy as np
import pytest
import torch
from scenes import gap, load, randomise_last_layers, save

from drncli import Dehazer
from drncli.config.schema import PaperModel
from drncli.model.blocks import pad_to_multiple
from drncli.model.sampling import whole
from drncli.weights.store import save_weights


@pytest.fixture(params=[False, True], ids=["paper", "residual"])
def paper(request):
    torch.manual_seed(0)
    config = PaperModel(widths=(8, 8, 8, 8), growth=4, detail_width=8, residual=request.param)
    network = config.build().eval().requires_grad_(False)
    randomise_last_layers(network)
    network.fusion.weight.normal_(0, 0.2)
    network.fusion.bias.normal_()
    return network


@pytest.mark.parametrize("strength", [0, 0.4, 1, 1.5])
def test_the_papers_detail_is_the_drns_part_of_its_fusion(paper, strength):
    image = torch.rand(1, 3, 20, 24)
    haze = paper.estimate(image)._replace(strength=torch.full((1, 1, 1, 1), float(strength)))
    full, without = (paper.restore(image, haze, whole(image), detail) for detail in (1, 0))
    torch.testing.assert_close(full.detail, full.final - without.final)
    assert bool(full.detail.any()) == bool(strength)
    seen = torch.cat([full.coarse, image], 1) if paper.residual else full.coarse
    enhanced = paper.enhance(pad_to_multiple(seen, 32))[..., :20, :24] + full.coarse * paper.residual
    fused = paper.fusion(torch.cat([enhanced, paper.drn(image)], 1))
    torch.testing.assert_close(full.final, torch.lerp(full.coarse, fused, min(strength, 1)))


def test_an_untrained_paper_network_gives_eq_2_and_no_detail():
    network = PaperModel(widths=(8, 8, 8, 8), growth=4, detail_width=8).build().eval().requires_grad_(False)
    image = 0.6 + 0.3 * torch.rand(1, 3, 20, 24)
    outputs = network.restore(image, network.estimate(image), whole(image))
    torch.testing.assert_close(outputs.final, outputs.coarse)
    assert not outputs.detail.any()


@pytest.mark.parametrize("strength", [0, 1])
def test_the_map_and_its_stated_scale_give_back_the_detail(drn, paper, hazy, tmp_path, strength):
    """A random DRN gives mostly a constant colour, which the map must show."""
    save_weights(paper, tmp_path / "w.safetensors", 0)
    said = drn("detail-map", save("a.png", hazy), "--model=w.safetensors", "--strength", strength).err
    levels = float(re.search(r"±(\S+) levels", said)[1])
    detail = Dehazer("w.safetensors").outputs(hazy, strength=strength).detail * 255
    assert gap((load("a-detail.png") - 128.0) / 127 * levels, detail.clip(-levels, levels)) < 0.02 * levels
    assert levels == pytest.approx(np.percentile(abs(detail), 99) or 1, rel=0.01)
