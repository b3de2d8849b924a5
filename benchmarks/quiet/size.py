"""How much of the evidence the default context holds, and how many tokens it takes to do so."""

from statistics import mean

from benchmarks.quiet.sets import LOADERS, filled
from benchmarks.recall.datasets import arguments
from benchmarks.support.embeddings import CachedEmbedder
from benchmarks.support.tables import print_table
from wellworn import Memory

ARMS = {"Default": {}, "Filled to 900": {"budget": 900, "limit": 100}, "Filled": {"limit": 100}}


def measure(store, histories, **options):
    """The mean % of evidence, tokens and items, and the % of shown items that are evidence."""
    rows = []
    for history in histories:
        memory = filled(store, history)
        for question in history.questions:
            if question.evidence:
                context = memory.recall(question.text, now=question.at, track=False, **options)
                found = len(question.evidence.intersection(item.key for item in context.items))
                share = 100 * found / len(question.evidence)
                rows.append((share, context.tokens, len(context.items), found))
    evidence, tokens, items, found = (float(mean(column)) for column in zip(*rows, strict=True))
    return [len(rows), evidence, round(tokens), items, 100 * found / items]


def main():
    options = arguments(__doc__).parse_args()
    rows = []
    for name, load in LOADERS.items():
        histories = load(getattr(options, name.lower()))
        path = options.stores / f"{name}.db" if options.stores else ":memory:"
        with Memory(path, embedder=CachedEmbedder()) as store:
            rows.append([name, "Default, held out", *measure(store, histories[1::2])])
            rows += [[name, arm, *measure(store, histories, **own)] for arm, own in ARMS.items()]
    headings = ["Set", "Context", "Questions", "% of evidence", "Tokens", "Items", "% wanted"]
    print_table("The evidence in a context, and its size", headings, rows)


if __name__ == "__main__":
    main()
