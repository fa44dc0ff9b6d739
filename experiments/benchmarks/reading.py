"""Reading texts and count files, beside scikit-learn's CountVectorizer and gensim's readers and `Phrases`.

    python experiments/benchmarks/reading.py --data FOLDER

FOLDER holds `bbc.tar.gz` (the BBC news articles), `dblp-titles.txt.gz` and `ap/ap.dat` with `ap/vocab.txt`.
Ten times the size is the same documents ten times over. Each time is the best of `--repeats`, after one
warm-up, which also loads the dictionary of lemmas. Phrases are learned from the same lists of tokens and applied to
them; ours also joins three words, prunes and counts, which gensim does only in "phrases and counts".
Prefix the command with `taskset -c 0` for one core.
"""

import argparse
import gzip
import logging
import tarfile
import tempfile
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from gensim import corpora, matutils
from gensim.models.phrases import ENGLISH_CONNECTOR_WORDS, Phrases
from gensim.utils import simple_preprocess
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from torchmep.corpus import Corpus

SCALES = (1, 10)
GENSIM_FORMATS = {
    "LDA-C": (".ldac", corpora.BleiCorpus),
    "UCI": (".uci", corpora.UciCorpus),
    "Matrix Market": (".mm", corpora.MmCorpus),
    "SVMlight": (".svmlight", corpora.SvmLightCorpus),
}


class Comparison(NamedTuple):
    work: str
    peer: str
    ours: Callable[[], Corpus]
    theirs: Callable[[], Any]


def text_comparisons(data: Path) -> Iterator[Comparison]:
    with tarfile.open(data / "bbc.tar.gz") as archive:
        files = (archive.extractfile(member) for member in archive if member.name.endswith(".txt"))
        articles = [file.read().decode(errors="replace") for file in files if file]
    titles = gzip.decompress((data / "dblp-titles.txt.gz").read_bytes()).decode().splitlines()
    # The settings nearest to the defaults of Corpus.from_texts at these sizes.
    vectorizer = CountVectorizer(stop_words="english", min_df=5, max_df=0.7)
    for name, texts in (("BBC articles", articles), ("DBLP titles", titles)):
        for scale in SCALES:
            ours, theirs = (
                partial(Corpus.from_texts, texts * scale),
                partial(vectorizer.fit_transform, texts * scale),
            )
            yield Comparison(f"{name} × {scale}", "CountVectorizer", ours, theirs)
        plain, tokens = partial(Corpus.from_texts, texts), list(map(simple_preprocess, texts))
        yield Comparison(f"{name}, lemmas", "without them", partial(plain, lemmas=True), plain)
        ours = partial(Corpus.from_texts, tokens, phrases=True)
        yield Comparison(f"{name}, phrases", "gensim", ours, partial(gensim_phrases, tokens))
        yield Comparison(f"{name}, phrases and counts", "gensim", ours, partial(gensim_counts, tokens))


def gensim_phrases(tokens: list[list[str]]) -> list[list[str]]:
    phrases = Phrases(tokens, connector_words=ENGLISH_CONNECTOR_WORDS).freeze()
    return [phrases[document] for document in tokens]


def gensim_counts(tokens: list[list[str]]) -> list[list[tuple[int, int]]]:
    dictionary = corpora.Dictionary()
    return [dictionary.doc2bow(document, allow_update=True) for document in gensim_phrases(tokens)]


def count_comparisons(data: Path, scratch: Path) -> Iterator[Comparison]:
    news = Corpus.read(data / "ap" / "ap.dat")
    (scratch / "vocab.txt").write_text("\n".join(news.vocabulary), encoding="utf-8")
    for name, (suffix, reader) in GENSIM_FORMATS.items():
        for scale in SCALES:
            counts = sparse.vstack([news.counts] * scale, format="csr")
            path = str(scratch / f"ap{scale}{suffix}")
            documents = matutils.Sparse2Corpus(counts, documents_columns=False)
            reader.serialize(path, documents, id2word=dict(enumerate(news.vocabulary)))
            if (Corpus.read(path).counts != counts).nnz:
                raise RuntimeError(f"{path} was misread")
            yield Comparison(
                f"AP × {scale}, {name}", "gensim", partial(Corpus.read, path), partial(stream, reader, path)
            )


def stream(reader: Callable[[str], Any], path: str) -> int:
    """gensim's least work: every document is parsed, and none is kept."""
    return sum(map(len, reader(path)))


def best_time(work: Callable[[], Any], repeats: int, clock: Callable[[], float]) -> float:
    return min(timeit.repeat(work, timer=clock, number=1, repeat=repeats + 1)[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="the rows whose work has this in its name")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    logging.disable(logging.WARNING)
    print("| Work | Beside | torchmep (s) | Beside (s) | Times as fast |\n|---|---|---:|---:|---:|")
    with tempfile.TemporaryDirectory() as scratch:
        for comparisons in (
            text_comparisons(arguments.data),
            count_comparisons(arguments.data, Path(scratch)),
        ):
            for work, peer, *sides in comparisons:
                if arguments.only not in work:
                    continue
                ours, theirs = (best_time(side, arguments.repeats, clock) for side in sides)
                print(f"| {work} | {peer} | {ours:.3f} | {theirs:.3f} | {theirs / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
