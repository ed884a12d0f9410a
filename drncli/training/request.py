"""From what the user asked for to a run's folder, config and origin."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from drncli.config.loading import finetuning_config, load_config, override
from drncli.config.schema import Config, ModelConfig
from drncli.errors import UsageError
from drncli.training.run_folder import Origin, RunFolder
from drncli.training.sources import canonical_source, lacks_a_set
from drncli.weights.reading import SHIPPED
from drncli.weights.store import load_network

# What a resumed run may change: its length, and what does not alter the weights that it learns.
_MAY_CHANGE = {
    "steps",
    "workers",
    "cache_mb",
    "log_every",
    "validate_every",
    "checkpoint_seconds",
    "vgg",
    "backbone",
}
Run = tuple[RunFolder, Config, Origin]


@dataclass(frozen=True)
class Request:
    data: Sequence[str]
    data_root: Path | None
    config: str | None
    overrides: Sequence[str]
    init: str | None
    allow_sots_overlap: bool

    def new(self, path: Path | None) -> Run:
        if not self.data:
            raise UsageError("say what to train on with --data: reside, traina or a folder")
        config = self._config(load_network(self.init).config if self.init else None)
        folder = RunFolder(path or next(p for n in count(1) if not (p := Path("runs", str(n))).exists()))
        folder.require_unused()
        origin = Origin(
            data=self._data(),
            data_root=str((self.data_root or Path(os.environ.get("DRN_DATA") or "data")).resolve()),
            init=self.init if self.init is None or self.init in SHIPPED else str(Path(self.init).resolve()),
            allow_sots_overlap=self.allow_sots_overlap,
        )
        return folder, config, origin

    def resumed(self, path: Path | None) -> Run:
        """The run in `path`. What was asked for may repeat its settings, but not contradict them."""
        if path is None:
            raise UsageError("--resume needs the run's folder: -o RUN")
        folder = RunFolder(path)
        stored, origin = folder.description()
        config = override(stored, self.overrides)
        if self.config:  # A preset's own length must not undo the --steps that the run began with.
            config = self._config(stored.model, f"train.steps={stored.train.steps}")
        before, after = stored.model_dump(), config.model_dump()
        changed = [
            f"{section}.{key}"
            for section in ("model", "loss", "haze", "train")
            for key, value in after[section].items()
            if before[section].get(key) != value and key not in _MAY_CHANGE
        ]
        if self.data and [Path(name).name for name in self._data()] != [Path(name).name for name in origin.data]:
            changed.append("--data")
        if self.init and Path(self.init).name != Path(origin.init or "").name:
            changed.append("--init")
        if changed:
            raise UsageError(
                f"{path} began with another {', '.join(changed)}. Resume with only -o, "
                f"or start a new run with --init {folder.last}"
            )
        # Data may have moved, as it does between machines. Its images' names are checked later.
        root = self.data_root or Path(origin.data_root)
        if not self.data_root and lacks_a_set(origin.data, root):
            root = Path(os.environ.get("DRN_DATA") or root)
        return (
            folder,
            config,
            origin.model_copy(update={"data": self._data() or origin.data, "data_root": str(root.resolve())}),
        )

    def new_or_unchanged(self, path: Path) -> Run:
        if not RunFolder(path).started:
            return self.new(path)
        folder, config, origin = self.resumed(path)
        if config.train.steps != folder.description()[0].train.steps:
            raise UsageError(f"{path} was trained with another --steps: pick another -o")
        return folder, config, origin

    def _data(self) -> list[str]:
        return [canonical_source(name) for name in self.data]

    def _config(self, start: ModelConfig | None, *first: str) -> Config:
        """`start` is the model that training begins with, unless it begins from nothing."""
        if start is not None and not self.config:
            return finetuning_config(start, self.overrides)
        return load_config(self.config or "default", [*first, *self.overrides], start)
