"""The sections of a config that all models share, with each key's range. `config.schema` adds the models' own."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

Weight = Annotated[float, Field(ge=0, le=1000)]
Width = Annotated[int, Field(ge=4, le=512)]
Count = Annotated[int, Field(ge=1)]
# Only a model that estimates t and A uses these settings.
ESTIMATOR_SETTINGS = dict.fromkeys(
    ("loss.transmission", "loss.airlight", "loss.reconstruction", "train.part=estimator", "train.part=drn")
)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _no_truth_values_as_numbers(cls, values: Any) -> Any:
        for key, field in cls.model_fields.items():
            if isinstance(values, dict) and isinstance(values.get(key), bool) and field.annotation is not bool:
                raise ValueError(f"'{key}' cannot be true or false")
        return values


class ModelSection(Section):
    """The keys of one kind of model. A config extends the preset named as its `kind`, if there is one."""

    finetune_preset: ClassVar[str | None] = None  # for training that starts from weights, where another one suits
    # The settings that this model reads and that some model does not, each with the `model` key that it needs, if any.
    # A setting that one model lists is refused for the others. A model that has no list takes every setting.
    uses: ClassVar[Mapping[str, str | None] | None] = None

    kind: str

    @abstractmethod
    def build(self) -> Any:
        """Return the untrained `Network`. Import it here, so that reading a config needs no torch."""


class LossWeights(Section):
    image: Weight = 1
    transmission: Weight = 1
    airlight: Weight = 1
    perceptual: Weight = 0
    reconstruction: Weight = 0
    enhanced: Weight = 0  # the paper's model's
    # The rest are the default model's.
    detail: Weight = 0
    texture: Weight = 0
    halo: Weight = 0
    chroma: Weight = 0
    preview: Weight = 0
    consistency: Weight = 0
    dark_channel: Weight = 0
    flatness: Weight = 0
    blotches: Weight = 0
    presence: Weight = 0

    @model_validator(mode="after")
    def _some_loss(self) -> "LossWeights":
        if not any(self.model_dump().values()):
            raise ValueError("at least one weight must be above 0")
        return self


class HazeMix(Section):
    """How often each kind of haze is put on clear photos. Only the ratios matter."""

    room: Weight = 16
    thin: Weight = 14
    distance: Weight = 11
    fog: Weight = 19
    smog: Weight = 16
    smoke: Weight = 10
    night: Weight = 3
    clear: Weight = 8
    pale: Weight = 3

    @model_validator(mode="after")
    def _some_kind(self) -> "HazeMix":
        if not any(self.model_dump().values()):
            raise ValueError("at least one kind must be above 0")
        return self


class Training(Section):
    steps: Count = 1000
    batch: Annotated[int, Field(ge=1, le=4096)] = 16
    crop: Annotated[int, Field(ge=32, le=2048, multiple_of=4)] = 96
    crop_share: Annotated[float, Field(gt=0, le=1)] = 1
    optimizer: Literal["adam", "muon"] = "adam"
    lr: Annotated[float, Field(gt=0, le=1)] = 1e-4
    estimator_lr_scale: Annotated[float, Field(gt=0, le=1)] = 1
    warmup: Annotated[int, Field(ge=0)] = 0
    weight_decay: Annotated[float, Field(ge=0, le=1)] = 0
    clip: Weight = 0
    average: Annotated[float, Field(ge=0, lt=1)] = 0
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    workers: Annotated[int, Field(ge=0, le=256)] = 1
    reuse: Count = 1
    remix: bool = False
    augment: bool = False
    cache_mb: Annotated[int, Field(ge=0)] = 256
    validation_share: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    validation_images: Count = 140
    validate_every: Count = 500
    log_every: Count = 25
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 120
    part: Literal["all", "estimator", "classifier", "drn"] = "all"
    skies: str | None = None
    distant: str | None = None
    unlabelled: str | None = None
    unlabelled_batch: Count = 4
    vgg: str | None = None
    backbone: str | None = None


class BaseConfig(Section):
    """A whole config, as a model sees it: with no knowledge of the other kinds of model."""

    version: int
    model: ModelSection
    loss: LossWeights = LossWeights()
    haze: HazeMix = HazeMix()
    train: Training = Training()
