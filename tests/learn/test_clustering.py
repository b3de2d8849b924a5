import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from wellworn.learn.skills.clustering import average_linkage


def merged_closest_first(distances, limit):
    clusters = [[row] for row in range(len(distances))]
    while len(clusters) > 1:
        mean, i, j = min(
            (distances[np.ix_(one, other)].mean(), i, j)
            for j, other in enumerate(clusters)
            for i, one in enumerate(clusters[:j])
        )
        if mean > limit:
            break
        clusters[i] += clusters.pop(j)
    return {frozenset(cluster) for cluster in clusters}


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(1, 12), st.integers(0, 1000))
def test_average_linkage_is_the_same_as_merging_the_closest_pair_each_time(count, seed):
    upper = np.triu(np.random.default_rng(seed).random((count, count)), 1)
    labels = average_linkage(upper + upper.T, 0.5)
    found = {frozenset(i for i in range(count) if labels[i] == label) for label in labels}
    assert found == merged_closest_first(upper + upper.T, 0.5)
