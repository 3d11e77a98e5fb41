"""What travels to a worker. The driver and Ray Train's controller import this, and so never the trainer."""

import logging
from dataclasses import dataclass

from toolformer_ray.config.finetune import FinetuneConfig
from toolformer_ray.util.collector import collect_seldom
from toolformer_ray.util.storage import Location


@dataclass(frozen=True)
class TrainSpec:
    settings: FinetuneConfig  # with the model, its revision, the learning rate and the workers spelled out
    examples: Location
    seed: int
    gpu: bool


def enter_worker(config: dict[str, TrainSpec]) -> None:
    collect_seldom()
    logging.getLogger("ray.train").setLevel(logging.CRITICAL)  # the driver reports a failure, once
    from toolformer_ray.train.trainer import train_on_worker

    train_on_worker(config["spec"])
