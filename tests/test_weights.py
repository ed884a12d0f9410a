import json
import os

import pytest
import torch
from safetensors.torch import load_file, save_file

from drncli import Dehazer
from drncli.errors import DrnError
from drncli.model.default.backbone import Backbone
from drncli.weights.pretrained import MOBILENETS, load_pretrained, pretrained_file
from drncli.weights.reading import SHIPPED, checksum
from drncli.weights.store import load_network


def test_the_shipped_weights_fit_the_wheel():
    assert SHIPPED["default"].stat().st_size <= 10_000_000
    assert SHIPPED["paper"].stat().st_size <= 25_000_000


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def header(**changes):
    return {"drn": json.dumps({"version": 3, "model": {"kind": "default"}, **changes})}


def save_checked(tensors, path):
    save_file(tensors, path, header(crc32=checksum({name: tensor.numpy() for name, tensor in tensors.items()})))


@pytest.mark.parametrize("load", [load_network, Dehazer])
def test_good_weights_with_such_a_header_load(tmp_path, load):
    save_checked(load_file(SHIPPED["default"]), path := tmp_path / "theirs.safetensors")
    loaded = load(path)
    assert (loaded.engine.runtime if load is Dehazer else loaded).has_detail


@pytest.mark.parametrize("load", [load_network, Dehazer])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_bytes(SHIPPED["default"].read_bytes()[:100_000]), "damaged"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: torch.save(Trap(), path), "not a safetensors"),
        (lambda path: save_file({"a": torch.zeros(1)}, path), "not drn weights"),
        (lambda path: save_checked({"a": torch.zeros(1)}, path), "do not fit"),
        (
            lambda path: save_checked(load_file(SHIPPED["default"]) | {"drn.gate.bias": torch.zeros(1)}, path),
            "do not fit",
        ),
        (lambda path: save_checked(load_file(SHIPPED["default"]) | {"drn.more": torch.zeros(1)}, path), "do not fit"),
        (lambda path: save_checked(load_file(SHIPPED["default"]) | {"more": torch.zeros(1)}, path), "do not fit"),
        (lambda path: save_checked(dict(list(load_file(SHIPPED["default"]).items())[1:]), path), "do not fit"),
        (lambda path: save_file({"a": torch.zeros(1).bfloat16()}, path, header()), "damaged"),
        (lambda path: save_file(load_file(SHIPPED["default"]), path, header(version=5)), "newer drn"),
        (lambda path: save_file(load_file(SHIPPED["default"]), path, header(model={"kind": "other"})), "header"),
        (
            lambda path: save_file(
                {k: v * torch.nan for k, v in load_file(SHIPPED["default"]).items()}, path, header()
            ),
            "finite",
        ),
        (lambda path: path.write_bytes(SHIPPED["default"].read_bytes()[:-9] + b"\1" * 9), "damaged"),
        (lambda path: None, "no such weights"),
    ],
)
def test_bad_weights_are_named_and_never_run(tmp_path, monkeypatch, make, cause, load):
    monkeypatch.chdir(tmp_path)
    make(path := tmp_path / "theirs.safetensors")
    with pytest.raises(DrnError, match=f"theirs.safetensors.*{cause}"):
        load(path)
    assert not (tmp_path / "sprung").exists()


@torch.no_grad()
def test_the_shipped_backbone_is_still_the_imagenet_one(vgg):  # `vgg` skips where the hub is out of reach
    network = load_network("default")
    size = network.config.mobilenet
    published, shipped = Backbone(size), network.estimator.backbone
    load_pretrained(MOBILENETS[size], pretrained_file(MOBILENETS[size], "backbone"), published.load_timm_state_dict)
    torch.testing.assert_close(shipped.state_dict(), published.state_dict(), rtol=1e-3, atol=1e-6)


def test_loading_leaves_the_callers_random_numbers_alone():
    before = torch.get_rng_state()
    load_network("default")
    assert torch.equal(torch.get_rng_state(), before)


def test_imagenet_weights_in_a_pickle_run_no_code(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save(Trap(), path := tmp_path / "vgg.pth")
    with pytest.raises(DrnError, match=r"vgg\.pth: cannot be read"):
        load_pretrained("vgg", path, print)
    assert not (tmp_path / "sprung").exists()
