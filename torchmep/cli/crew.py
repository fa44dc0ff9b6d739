"""Under `torchrun`, rank 0 runs the command and writes its files. The other ranks only help with its fits."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from torchmep.config import DataConfig, ModelConfig, SVIConfig

_orders: list[Any] = []  # the ranks, over a group that may wait as long as a string runs


def rank() -> int | None:
    """None unless several ranks were started. Slurm's and submitit's tasks are no ranks by themselves."""
    return (
        int(os.environ["RANK"]) if "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1 else None
    )


@contextmanager
def joined() -> Iterator[None]:
    import torch
    import torch.distributed as dist

    from torchmep.trainers.ranks import Ranks

    if has_gpu := torch.cuda.is_available() and dist.is_nccl_available():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count())
    address = os.environ.get("TORCHMEP_RENDEZVOUS", "env://")
    backend, size = "cpu:gloo,cuda:nccl" if has_gpu else "gloo", int(os.environ["WORLD_SIZE"])
    dist.init_process_group(backend, address, timedelta(hours=2), size, rank() or 0)
    _orders.append(Ranks(True, dist.new_group(timeout=timedelta(days=30), backend="gloo")))
    yield
    if not rank():  # after a failure they may be in the middle of a fit, and notice that rank 0 has gone
        _orders[0].from_first(None)
    _orders.clear()
    dist.destroy_process_group()


def summon(config: Any, seed: int) -> bool:
    """Tell the other ranks, if there are any, to join a fit."""
    if _orders:
        model = {key: getattr(config.model, key) for key in ("topics", "alpha", "eta")}
        about = {"data": asdict(config.data), "svi": asdict(config.svi), "model": model, "seed": seed}
        _orders[0].from_first(about | {"device": config.device, "threads": config.threads})
    return bool(_orders)


def serve() -> None:
    from torchmep.corpus import load_corpus
    from torchmep.kernels.threads import using_threads
    from torchmep.trainers.svi import SVITrainer

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # so that rank 0 can finish its step and save
    loaded = None
    while order := _orders[0].from_first(None):
        if (data := DataConfig(**order["data"])) != loaded:
            loaded, train = data, load_corpus(data).split(data.holdout, data.seed)[0]
        with using_threads(order["threads"]):
            trainer = SVITrainer(SVIConfig(**order["svi"]), distributed=True)
            trainer.run(train, ModelConfig(**order["model"]), order["seed"], order["device"])
