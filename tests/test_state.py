"""One step of training, and the weights that it saves."""

import pytest
import torch
from scenes import TINY_DEFAULT

from drncli.config.loading import load_config
from drncli.errors import DrnError
from drncli.training.run_folder import RunFolder
from drncli.training.state import State


def tiny_state(*settings):
    config = load_config("default", [*TINY_DEFAULT, *settings])
    return State(config.model.build(), config.train, torch.float32)


def step(state, gradient=1.0):
    for parameter in state.network.parameters():
        parameter.grad = torch.full_like(parameter, gradient)
    state.update()


def flat(network):
    return torch.nn.utils.parameters_to_vector(network.parameters()).detach()


@pytest.mark.parametrize(("average", "steps_before", "decay"), [(0, 0, 0), (0.8, 0, 0.1), (0.8, 100, 0.8)])
def test_the_average_starts_fast_and_then_keeps_its_decay(average, steps_before, decay):
    state = tiny_state(f"average={average}", "lr=0.1", "warmup=0")
    state.step, before = steps_before, flat(state.averaged)
    step(state)
    assert (flat(state.network) - before).abs().max() > 0.01
    torch.testing.assert_close(flat(state.averaged), decay * before + (1 - decay) * flat(state.network))


def test_a_gradient_that_is_not_finite_changes_no_weight():
    state = tiny_state()
    before = flat(state.network)
    with pytest.raises(DrnError, match="gradient is not finite at step 1"):
        step(state, torch.inf)
    assert torch.equal(flat(state.network), before)


def test_weights_that_are_not_finite_are_not_saved(tmp_path):
    state = tiny_state()
    next(state.network.parameters()).data.fill_(torch.nan)
    with pytest.raises(DrnError, match="network is not finite"):
        RunFolder(tmp_path).save(state)
    assert not list(tmp_path.iterdir())
