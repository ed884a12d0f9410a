"""The paper's model's config keys."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from drncli.sections import ESTIMATOR_SETTINGS, ModelSection, Width

if TYPE_CHECKING:
    from drncli.model.network import Network


class PaperModel(ModelSection):
    uses: ClassVar = {**ESTIMATOR_SETTINGS, "train.crop_share": "thumbnail", "loss.enhanced": None}

    kind: Literal["paper"] = "paper"
    drn: bool = True
    sdc: bool = True
    residual: bool = False  # whether the enhancement also reads the hazy image, and is added to the coarse one
    growth: Width = 32
    widths: tuple[Width, Width, Width, Width] = (64, 128, 256, 512)
    detail_width: Width = 64
    thumbnail: Annotated[int, Field(ge=64, le=1024, multiple_of=32)] | None = None

    def build(self) -> "Network":
        from drncli.model.paper.network import PaperNet

        return PaperNet(self)
