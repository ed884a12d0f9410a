"""The paper's model's config keys."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from drncli.sections import ESTIMATOR_SETTINGS, ModelSection, Width

if TYPE_CHECKING:
    from drncli.model.network import Network


class PaperModel(ModelSection):
    uses: ClassVar = {
        **ESTIMATOR_SETTINGS,
        "loss.enhanced": "drn",
        "train.estimator_lr_scale": None,
        "train.crop_share": "thumbnail",
    }

    kind: Literal["paper"] = "paper"
    drn: bool = True
    sdc: bool = True
    growth: Width = 32
    widths: tuple[Width, Width, Width, Width] = (64, 128, 256, 512)
    detail_width: Width = 64
    thumbnail: Annotated[int, Field(ge=64, le=1024, multiple_of=32)] | None = None
    # This key keeps the network of earlier weights, whose enhancement also reads the hazy image and is a residual.
    residual: bool = False

    def build(self) -> "Network":
        from drncli.model.paper.network import PaperNet

        return PaperNet(self)
