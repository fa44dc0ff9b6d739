"""The steps of a survey: the topics and their verdicts first, and then the paths."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from torchmep.analysis.chances import chances_of
from torchmep.analysis.ensemble import Ensemble
from torchmep.analysis.generations import FirstGeneration, final_model, first_generation, last_generation
from torchmep.analysis.heldout import heldout_task, perplexities
from torchmep.analysis.landscape import map_landscape
from torchmep.analysis.samples import Samples
from torchmep.analysis.sizes import SizeChoice, choose_size
from torchmep.analysis.stability import stability
from torchmep.analysis.survey import Survey
from torchmep.config import SIMILAR, StringConfig
from torchmep.core.limits import require_memory
from torchmep.core.threads import thread_count
from torchmep.corpus import Corpus
from torchmep.models.topic.config import AUTO
from torchmep.models.topic.model import TopicModel
from torchmep.models.topic.pairing import on_one_objective, on_shared_words
from torchmep.trainers.cache import Cache
from torchmep.trainers.fitting import needs_refit, taking_in


def sized(
    ensemble: Ensemble, corpus: Corpus, cluster: str | None = None
) -> tuple[Ensemble, SizeChoice | None]:
    """With a number in place of topics="auto"."""
    recipe = ensemble.recipe
    if recipe.settings.get("topics") != AUTO:
        return ensemble, None
    choice = choose_size(ensemble, Samples.of(corpus.resident(), cluster, ensemble.random("sizes")))
    return replace(
        ensemble, recipe=replace(recipe, settings=recipe.settings | {"topics": choice.topics})
    ), choice


@dataclass(frozen=True, kw_only=True)
class Surveyor:
    ensemble: Ensemble
    runs: int
    fits: Sequence[TopicModel] | None = None  # used as the runs
    cluster: str | None = None
    open_priors: Sequence[str] = ()  # those that the user left to the survey

    def topics(self, train: Corpus, heldout: Corpus | None) -> Survey:
        ensemble, choice, data = self.ensemble, None, train.resident()
        notes, runs = list[str](), list[TopicModel]()
        if self.fits is None:
            ensemble, choice = sized(ensemble, train, self.cluster)
        else:
            runs, data, notes = on_shared_words(self.fits, data)
            train = train if train.is_store and train.vocabulary == data.vocabulary else data
            ensemble = self._like(runs[0])
        if len(data) < len(train):
            notes.append(f"The chains and coherence use a sample of {len(data):,} of the store's documents.")
        self._require_memory(ensemble, data)

        samples = Samples.of(data, self.cluster, ensemble.random("samples"))
        can_fit = not runs or runs[0].recipe is not None
        first = first_generation(ensemble, samples, self.runs) if can_fit else FirstGeneration(None, [])
        are_independent = bool(runs) or not ensemble.sweeps
        runs = runs or last_generation(ensemble, samples, train, first, self.runs, self.open_priors)
        runs = runs if train.is_store else [run.on(data) for run in runs]
        voters = [run.as_topics() for run in runs] if are_independent else first.chains

        task = heldout_task(runs[0], heldout)
        scores = perplexities(runs, task) if task else None
        if ensemble.takes_starts:
            model = final_model(ensemble, train, runs, are_independent)
            origin = f"the consensus of {len(voters)} independent {'runs' if are_independent else 'chains'}"
        else:
            best = int(np.argmin(scores or [-run.training_elbo(train) for run in runs]))
            model, origin = (
                runs[best],
                f"run {best}, which {'predicts best' if task else 'has the highest ELBO'}",
            )
        topics = model.as_topics()
        chances = chances_of(topics, voters, first, samples, SIMILAR, ensemble.takes_starts)
        return Survey(
            recommended=model,
            origin=origin,
            perplexity=task.perplexity(model) if task else None,
            threshold=SIMILAR,
            stability=stability(topics, [run.as_topics() for run in runs], chances, data),
            models=model.each(lambda run: run.numbered_as(model), runs),
            perplexities=scores,
            corpus=data,
            store=train if train.is_store else None,
            cluster=self.cluster,
            chances=chances,
            temperature=first.temperature,
            sizes=choice,
            notes=tuple(notes),
        )

    def having_seen(self, survey: Survey, whole: Corpus, heldout: Corpus) -> Survey:
        """Its model has then seen every document. The runs and the scores stay as they are."""
        if not len(heldout):
            return survey
        chosen = survey.recommended
        if self.fits is None and needs_refit(chosen.topics, whole, heldout):
            recipe, cache = self.ensemble.recipe, self.ensemble.cache
            recipe = replace(recipe, settings=recipe.settings | {"topics": chosen.topics})
            again = replace(self.ensemble, recipe=recipe, cache=cache.within("whole"))
            redone = replace(self, ensemble=again).topics(whole, None)
            order = redone.recommended.matching(chosen).tolist()
            model, runs, chances = (
                redone.recommended.relabelled(order),
                redone.models,
                redone.chances.renumbered(order),
            )
            note = "After scoring, this small corpus was surveyed again with the held-out documents too."
        else:
            model, runs, chances = taking_in(chosen, whole, heldout), survey.models, survey.chances
            note = "After scoring, the model took in the held-out documents too."
        data = model.matched(whole.resident())
        rows = stability(model.as_topics(), [run.as_topics() for run in runs], chances, data)
        return replace(
            survey,
            recommended=model,
            stability=rows,
            chances=chances,
            corpus=data,
            store=whole if whole.is_store else None,
            notes=(*survey.notes, note),
        )

    def with_paths(
        self,
        survey: Survey,
        scored: TopicModel,
        train: Corpus,
        heldout: Corpus | None,
        string: StringConfig,
        cache: Cache,
    ) -> Survey:
        """`scored` is the model to use as it was before it saw the held-out documents."""
        numbers, ends = survey.recommended, [*survey.models, scored]
        ends, data, notes = on_one_objective(ends, train.resident())
        land = map_landscape(
            ends, train if train.is_store else data, heldout, string, cache, self.ensemble.emit
        )
        notes = [note for note in (*notes, *land.notes) if note not in survey.notes]
        return replace(survey, landscape=land.numbered_as(numbers), notes=(*survey.notes, *notes))

    def _like(self, fit: Any) -> Ensemble:
        """Further chains follow the given fits' own recipe."""
        own, asked = fit.recipe or self.ensemble.recipe, self.ensemble.recipe
        recipe = replace(own, seed=asked.seed, svi=asked.svi or own.svi)
        return replace(
            self.ensemble, model_type=type(fit), recipe=recipe, device=next(fit.point()).device, workers=None
        )

    def _require_memory(self, ensemble: Ensemble, data: Corpus) -> None:
        cells = len(data.vocabulary) * (40 * self.runs) + len(data) * (16 * self.runs)
        cells += (len(data.vocabulary) + len(data)) * 50 * thread_count()
        require_memory(
            cells * ensemble.recipe.settings.get("topics", 1),
            f"a survey of {self.runs:,} runs",
            "lower runs, model.topics or data.max_words",
        )
