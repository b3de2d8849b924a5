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
                found = len(question.evidence.intersection(_shown_keys(memory, context)))
                share = 100 * found / len(question.evidence)
                rows.append((share, context.tokens, len(context.items), found))
    evidence, tokens, items, found = (float(mean(column)) for column in zip(*rows, strict=True))
    return [len(rows), evidence, round(tokens), items, 100 * found / items]


def _shown_keys(memory, context):
    """A rule is shown in place of the turn that gave it, and counts for that turn."""
    for item in context.items:
        yield item.key
        if item.kind == "fact" and item.type == "rule":
            yield from (memory.get(id_).key for id_ in item.sources)


def main():
    parser = arguments(__doc__)
    parser.add_argument("--tuning", action="store_true", help="score the half that was tuned on")
    options = parser.parse_args()
    rows = []
    for name, load in LOADERS.items():
        histories = load(getattr(options, name.lower()))
        path = options.stores / f"{name}.db" if options.stores else ":memory:"
        with Memory(path, embedder=CachedEmbedder()) as store:
            scored = histories[0 if options.tuning else 1 :: 2]
            rows += [[name, arm, *measure(store, scored, **own)] for arm, own in ARMS.items()]
    headings = ["Set", "Context", "Questions", "% of evidence", "Tokens", "Items", "% wanted"]
    print_table("The evidence in a context, and its size", headings, rows)


if __name__ == "__main__":
    main()
