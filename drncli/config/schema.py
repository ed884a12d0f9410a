"""A whole config: the shared sections, and that of one kind of model. The presets give the values that differ."""

from typing import Annotated, Literal

from pydantic import Field

from drncli.config.migration import VERSION
from drncli.model.custom.config import CustomModel
from drncli.model.default.config import DefaultModel
from drncli.model.paper.config import PaperModel
from drncli.sections import BaseConfig

ModelConfig = Annotated[DefaultModel | PaperModel | CustomModel, Field(discriminator="kind")]


class Config(BaseConfig):
    version: Literal[4] = VERSION
    model: ModelConfig = DefaultModel()
