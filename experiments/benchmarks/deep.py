"""The deep family's held-out perplexity beside Poisson factorisation's, with no layers and with the default ones."""

from common import parser_for, print_header, print_row, splits

import torchmep


def main() -> None:
    arguments = parser_for(__doc__, ["ap", "kos", "nyt", "dblp"], [20, 50]).parse_args()
    print_header("Corpus", "K", "Poisson", "No layers", "[30,10]", "Units in use")
    for name, train, heldout in splits(arguments):
        for topics in arguments.topics:
            plain = torchmep.fit(train, topics, model="poisson")
            flat, deep = (torchmep.fit(train, topics, model="deep", layers=own) for own in ([], [30, 10]))
            scores = (f"{model.perplexity(heldout):,.1f}" for model in (plain, flat, deep))
            print_row(name, topics, *scores, " and ".join(map(str, deep.units_in_use())))


if __name__ == "__main__":
    main()
