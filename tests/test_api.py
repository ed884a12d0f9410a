import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from clips import write_clip
from PIL import Image
from scenes import gap, hazed, load, save, scene

from drncli import Dehazer, DrnError, DrnWarning
from drncli.metrics.reference import psnr


def test_each_kind_comes_back_as_itself(dehazer, hazy, tmp_path):
    expected = dehazer(hazy)
    tensor = torch.from_numpy(hazy).permute(2, 0, 1)
    path = save(tmp_path / "a.png", hazy)
    assert dehazer(path, tmp_path / "b.png") == tmp_path / "b.png"
    assert dehazer(tensor).dtype == torch.uint8
    for result in (
        load(tmp_path / "b.png"),
        np.asarray(dehazer(str(path))),
        np.asarray(dehazer(Image.fromarray(hazy))),
        dehazer(hazy / 255) * 255,
        dehazer(hazy.astype(np.uint16) * 257) / 257,
        dehazer(tensor).permute(1, 2, 0).numpy(),
        dehazer(torch.stack([tensor, tensor]) / 255)[1].permute(1, 2, 0).numpy() * 255,
    ):
        assert gap(result, expected) <= 1


@pytest.mark.parametrize("shape", [(1, 1), (9, 7, 1), (9, 7, 2), (9, 7, 4), (1, 3000, 3), (3000, 1, 3)])
def test_any_shape(dehazer, shape):
    image = np.random.default_rng(0).integers(120, 200, shape, np.uint8)
    assert dehazer(image).shape == shape


@pytest.mark.parametrize(
    "image",
    [np.full((4, 4, 3), 255.0), np.full((4, 4), np.nan), np.zeros((3, 9, 9)), np.zeros((4, 4), int), [1], "absent.png"],
)
def test_bad_input_is_a_drn_error(dehazer, image):
    with pytest.raises(DrnError):
        dehazer(image)


def test_the_input_is_left_alone(dehazer, hazy, tmp_path):
    floats = (hazy / 255).astype(np.float32)
    before = floats.copy()
    dehazer(floats)
    np.testing.assert_array_equal(floats, before)
    assert not np.shares_memory(dehazer(hazy, strength=0), hazy)
    with pytest.raises(DrnError, match="never overwritten"):
        dehazer(save(tmp_path / "a.png", hazy), Path(tmp_path, ".", "a.png"))


def test_named_outputs_obey_eq_2(dehazer, hazy):
    final, coarse, t, airlight, detail = dehazer.outputs(hazy)
    np.testing.assert_allclose(coarse * t + airlight * (1 - t), hazy / 255, atol=1e-5)
    assert gap(final * 255, dehazer(hazy)) <= 0.51
    assert detail.any()


def test_tiles_are_within_one_level_in_the_precision_that_ships():
    noise = np.random.default_rng(0).integers(0, 4, (500, 701, 3), np.uint8)
    image = hazed(scene(0, 500, 701), beta=2) + noise
    assert gap(Dehazer(tile=96, workers=2)(image), Dehazer(tile=9999)(image)) <= 1


@pytest.mark.parametrize("number", range(4))
def test_a_preview_matches_the_export(dehazer, number):
    def reduced(image):
        return cv2.resize(image, (400, 300), interpolation=cv2.INTER_AREA)

    large = hazed(scene(number, 1200, 1600))
    assert psnr(reduced(dehazer(large)), dehazer(reduced(large))) >= 35


def test_the_quick_path_for_bytes_matches_floats(dehazer):
    image = hazed(scene(1, 1100, 700))
    assert gap(dehazer(image), dehazer(image / 255) * 255) <= 1


def test_a_dehazer_can_be_sent_to_another_process(dehazer, hazy):
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dehazer))(hazy), dehazer(hazy))


@pytest.mark.parametrize(
    "options", [{}, {"format": "webp", "quality": 40}, {"bits": 16}, {"strip_metadata": True, "detail": 0}]
)
def test_paths_and_bytes_give_what_the_command_writes(drn, dehazer, hazy, options):
    source = save("a.jpg", hazy, comment="mine")
    words = [f"--{name.replace('_', '-')}" + f"={value}" * (value is not True) for name, value in options.items()]
    drn("dehaze", source, "-o", "out", *words)
    [expected] = Path("out").glob("a.*")
    assert dehazer(source.read_bytes(), **options) == expected.read_bytes()
    for given in (source, memoryview(source.read_bytes())):
        assert dehazer(given, f"b{expected.suffix}", **options).read_bytes() == expected.read_bytes()
    np.testing.assert_array_equal(dehazer.outputs(source.read_bytes()).final, dehazer.outputs(source).final)


def test_a_video_gives_what_the_command_writes(drn, dehazer, hazy):
    source = Path(write_clip("a.mp4", [hazy] * 3))
    drn("dehaze", source, "-o", "out", "--quality", 60)
    expected = Path("out/a.mp4").read_bytes()
    assert dehazer(source, "b.mp4", quality=60).read_bytes() == dehazer(source.read_bytes(), quality=60) == expected
    for call in (lambda: dehazer(source), lambda: dehazer(source, "c.mp4", bits=16)):
        with pytest.raises(DrnError, match=r"a\.mp4: .* video"):
            call()


def test_the_commands_notes_are_warnings_at_the_callers_line(drn, dehazer, hazy, recwarn):
    said = drn("dehaze", save("a.jpg", scene(0), comment="mine"), "-o", "b.png").err
    dehazer("a.jpg", "b.png")
    assert [f"Note: {warning.message}." for warning in recwarn] == said.splitlines()[:-1]
    dehazer(hazy)
    assert len(recwarn) == 2
    dehazer(scene(0))
    assert str(recwarn[2].message).startswith("the image: no haze was found")
    assert {(warning.category, warning.filename) for warning in recwarn} == {(DrnWarning, __file__)}


WRONG = [object(), "much", 1j, [[1], 2], float("nan"), -7, 10**400, b"\0", "a\0b", np.zeros((2, 2, 2, 2)), {}]
OPTIONS = ["strength", "airlight", "tone", "detail", "mask", "format", "quality", "bits", "strip_metadata", "strenght"]


@pytest.mark.parametrize("name", [*OPTIONS, "image", "output", "frames", "fps", "model", "device", "workers", "tile"])
def test_a_wrong_argument_is_a_drn_error(dehazer, hazy, tmp_path, name):
    source = save(tmp_path / "a.png", hazy)
    for value in WRONG:
        for call, usual in (
            (Dehazer, {}),
            (dehazer, {"image": hazy}),
            (dehazer, {"image": source, "output": tmp_path / "b.png"}),
            (dehazer.outputs, {"image": hazy}),
            (lambda **given: next(dehazer.stream(**given), None), {"frames": [hazy]}),
        ):
            if name != "frames" or not isinstance(value, dict | np.ndarray):  # These two are iterables of frames.
                with pytest.raises(DrnError):
                    call(**usual | {name: value})
    assert list(tmp_path.iterdir()) == [source]


def test_a_call_that_does_not_fit_is_a_drn_error(dehazer, hazy):
    for call in (
        dehazer,
        dehazer.outputs,
        dehazer.stream,
        lambda: Dehazer("dcp", "cpu", 2),
        lambda: dehazer.stream(hazy),
    ):
        with pytest.raises(DrnError):
            call()
    with pytest.raises(DrnError, match="give an output path"):
        dehazer(hazy, quality=90)
