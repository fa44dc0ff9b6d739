"""What rank 0 asks of its workers, and how they do it. A corpus in memory is sent once."""

import signal
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from torchmep.analysis.ensemble import Chain, Ensemble
from torchmep.cli import workers
from torchmep.cli.failure import is_expected, one_line
from torchmep.cli.families import class_named
from torchmep.config import DataConfig
from torchmep.core.errors import InputError
from torchmep.core.storage import Record
from torchmep.core.threads import using_threads
from torchmep.corpus import Corpus, load_corpus
from torchmep.models.config import Recipe
from torchmep.trainers.fitting import fit_recipe

_sent: set[tuple[int, str]] = set()  # (worker, corpus)


class RankWorkers:
    """The ranks other than 0, for one job's settings."""

    def __init__(self, config: Any) -> None:
        self.config, self.ranks = config, list(workers.links)

    def fitted(self, rank: int, recipe: Recipe, corpus: Corpus, chain: Chain) -> Record:
        return self._ask(rank, recipe, corpus, chain.record())

    def summon(self, recipe: Recipe, corpus: Corpus) -> None:
        for rank in self.ranks:
            self._ask(rank, recipe, corpus, None)

    def _ask(self, rank: int, recipe: Recipe, corpus: Corpus, chain: Record | None) -> Record:
        name = f"{type(corpus).__name__} {corpus.fingerprint}"
        order = {key: getattr(self.config, key) for key in ("model", "device", "backend", "threads")}
        order |= {"recipe": asdict(recipe), "chain": chain, "corpus": name}
        if (rank, name) not in _sent:
            order["source"] = _source_of(corpus, self.config.data)
        workers.links[rank].from_first(order)
        answer = workers.links[rank].from_rank(rank)
        if "$error" in answer:
            raise InputError(f"on rank {rank}: {answer['$error']}")
        _sent.add((rank, name))
        return answer


def workers_of(config: Any) -> RankWorkers | None:
    return RankWorkers(config) if workers.links else None


def _source_of(corpus: Corpus, data: DataConfig) -> Record:
    if corpus.is_store:
        return {"store": asdict(data), "fingerprint": corpus.fingerprint}
    arrays = corpus.counts.data, corpus.counts.indices, corpus.counts.indptr
    return {"counts": arrays, "vocabulary": corpus.vocabulary, "named": corpus.named}


def _corpus_from(source: Record) -> Corpus:
    if "store" not in source:
        words, rows = source["vocabulary"], np.arange(len(source["counts"][2]) - 1)
        counts = csr_matrix(tuple(source["counts"]), (len(rows), len(words)))
        return Corpus(counts=counts, vocabulary=words, ids=rows.tolist(), rows=rows, named=source["named"])
    data = DataConfig(**source["store"])
    whole = load_corpus(data)
    for part in whole, whole.split(data.holdout, data.seed)[0]:
        if part.fingerprint == source["fingerprint"]:
            return part
    raise InputError(f"{data.path} is not the store that rank 0 has; give every machine the same")


def serve() -> None:
    """Do rank 0's orders, until an empty one comes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # so that rank 0 can finish its step and save
    (link,), corpora = workers.links.values(), dict[str, Corpus]()
    while order := link.from_first(None):
        recipe, where = (
            Recipe.from_record(order["recipe"]),
            {key: order[key] for key in ("device", "backend")},
        )
        with using_threads(order["threads"]):
            answer: Record = {}
            try:
                if "source" in order:
                    corpora[order["corpus"]] = _corpus_from(order["source"])
                model_type, corpus = class_named(order["model"]), corpora[order["corpus"]]
                if order["chain"]:
                    chain = Chain.from_record(order["chain"])
                    answer = Ensemble(model_type, recipe, **where).fitted(corpus, chain)
            except Exception as error:
                if not is_expected(error):
                    raise
                answer = {"$error": one_line(error)}
            link.from_rank(link.rank, answer)
            if not answer:
                fit_recipe(model_type, recipe, corpus, distributed=True, **where)
