"""A survey's fits: independent warm chains, their consensus, the runs that start from it, and the runs' mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from torchmep.analysis.consensus import Pool
from torchmep.analysis.ensemble import Chain, Ensemble
from torchmep.analysis.samples import Samples
from torchmep.config import DUPLICATE, run_seeds
from torchmep.corpus import Corpus
from torchmep.models.topic.completion import Completion
from torchmep.models.topic.config import AUTO, PRIORS
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.topics import Topics
from torchmep.trainers.learner import Start

# Warm chains cross the ridges between optima, but too much warmth melts the topics, and sooner in a thin corpus.
_TEMPERATURES = 1.25, 1.16, 1.08
_KEPT_GAIN = 0.97  # of a cold chain's gain over word frequencies, that a warm one must keep
_CHAINS_A_RUN, _BOOTSTRAPS_A_RUN = 1.6, 0.8
_CHAIN_SWEEPS, _RUN_SWEEPS, _TRIAL_SWEEPS = 1.5, 0.8, 0.6  # as multiples of a single fit's
_FEW_TOKENS = 50_000  # one fold of so few cannot tell priors apart, so the trial takes four
_BETTER = 0.999  # a trial must lower the perplexity by this factor


@dataclass
class FirstGeneration:
    temperature: float | None
    chains: list[Topics]  # chain n has left out fold n
    bootstraps: list[Topics] = field(default_factory=list)

    @cached_property
    def pool(self) -> Pool:
        return Pool(self.chains)

    @cached_property
    def consensus(self) -> Topics:
        return self.pool.consensus()


def first_generation(ensemble: Ensemble, samples: Samples, runs: int) -> FirstGeneration:
    def fitted(stage: str, parts: list[np.ndarray], temperature: float | None) -> list[Topics]:
        chains = [Chain(part, _CHAIN_SWEEPS, temperature) for part in parts]
        return [fit.as_topics() for fit in ensemble.fits(stage, samples.corpus, chains)]

    temperature = search_temperature(ensemble, samples)
    folds = [samples.fold(number)[0] for number in range(max(8, math.ceil(_CHAINS_A_RUN * runs)))]
    resampled = [samples.bootstrap() for _ in range(max(4, math.ceil(_BOOTSTRAPS_A_RUN * runs)))]
    first = FirstGeneration(temperature, fitted("chains", folds, temperature))
    # A small topic that melts costs the trials too little to notice, but it leaves its place to a duplicate.
    if temperature and temperature > 1 and not _without_duplicates(first.consensus).counts.any(1).all():
        temperature = _cooled(temperature, 0.3)
        first = FirstGeneration(temperature, fitted("cooler chains", folds, temperature))
    # A bootstrap has fewer distinct documents, and so melts sooner.
    first.bootstraps += fitted("bootstraps", resampled, _cooled(temperature, 0.6))
    return first


def _cooled(temperature: float | None, kept_warmth: float) -> float | None:
    return temperature and 1 + kept_warmth * (temperature - 1)


def trial_task(samples: Samples, fold: int = 0) -> tuple[np.ndarray, Completion | None]:
    rows, unseen = samples.fold(fold)
    return rows, Completion.of(samples.corpus.take(unseen), samples.corpus.vocabulary)


def search_temperature(ensemble: Ensemble, samples: Samples) -> float | None:
    """The warmest at which a chain predicts unseen documents about as well as a cold one."""
    rows, task = trial_task(samples)
    if not ensemble.sweeps or ensemble.svi.temperature or task is None:
        return None

    def gain(fit: TopicModel) -> float:
        frequencies = fit.topic_shares() @ fit.word_probabilities()
        plain = task.log_likelihood(np.ones((len(task.seen), 1)), frequencies[:, None]) / task.tokens
        return -math.log(task.perplexity(fit)) - plain

    trials = [Chain(rows, 1, temperature) for temperature in (1.0, *_TEMPERATURES)]
    gains: list[float] = []
    for first in range(0, len(trials), 2):
        gains += map(
            gain, ensemble.fits(f"temperature trial {first}", samples.corpus, trials[first : first + 2])
        )
        for trial, warm in zip(trials[1:], gains[1:], strict=False):
            if warm >= _KEPT_GAIN * gains[0] > 0:
                return trial.temperature
    return 1.0


def last_generation(
    ensemble: Ensemble,
    samples: Samples,
    corpus: Corpus,
    first: FirstGeneration,
    runs: int,
    open_priors: Sequence[str],
) -> list[TopicModel]:
    """The runs, on all the documents. `open_priors` are learned if that predicts better."""
    seeds = run_seeds(ensemble.recipe.seed or 0, runs)
    if not ensemble.sweeps:
        return ensemble.fits("runs", corpus, [Chain(seed=seed) for seed in seeds])
    best = _best_trial(ensemble, samples, Start(first.consensus), first.temperature, open_priors)
    return ensemble.fits("runs", corpus, [replace(best, sweeps=_RUN_SWEEPS, seed=seed) for seed in seeds])


def _best_trial(
    ensemble: Ensemble, samples: Samples, start: Start, warm: float | None, open_priors: Sequence[str]
) -> Chain:
    """All trials have one start and one seed, so that little but their settings differs."""
    plain = Chain(None, _TRIAL_SWEEPS, _cooled(warm, 0.5), start, seed=ensemble.recipe.seed)
    if not open_priors:
        return plain
    trials = [
        replace(plain, settings=dict.fromkeys(open_priors[:learned], AUTO))
        for learned in range(len(open_priors) + 1)
    ]
    losses = []
    for fold in range(min(4, samples.folds) if samples.corpus.tokens < _FEW_TOKENS else 1):
        rows, task = trial_task(samples, fold)
        if task is not None:
            fits = ensemble.fits(
                f"prior trial {fold}", samples.corpus, [replace(trial, rows=rows) for trial in trials]
            )
            losses.append([task.perplexity(fit) / _BETTER**learned for learned, fit in enumerate(fits)])
    return trials[int(np.log(losses).mean(0).argmin())] if losses else plain


def final_model(
    ensemble: Ensemble, corpus: Corpus, runs: Sequence[TopicModel], are_independent: bool
) -> TopicModel:
    """SVI from the mean of runs that share their topic numbers; or a whole fit from the consensus of others."""
    topics = [run.as_topics() for run in runs]
    priors = {name: np.mean([getattr(run, name) for run in runs], axis=0).tolist() for name in PRIORS}
    if are_independent:
        start, chain = Start(Pool(topics).consensus()), Chain(sweeps=_CHAIN_SWEEPS)
        priors["alpha"] = AUTO if isinstance(priors["alpha"], list) else priors["alpha"]
    else:
        mean = replace(topics[0], counts=torch.stack([run.counts for run in topics]).mean(0))
        start, chain = Start(_without_duplicates(mean), is_swept=False), Chain()
    return ensemble.fits("consensus", corpus, [replace(chain, start=start, settings=priors)])[0]


def _without_duplicates(topics: Topics) -> Topics:
    """A spare topic that took half of another's tokens gives them back, so that shares are whole. It is then dead."""
    stand_ins = torch.from_numpy(topics.standing_for(DUPLICATE))
    return replace(topics, counts=torch.zeros_like(topics.counts).index_add_(0, stand_ins, topics.counts))
