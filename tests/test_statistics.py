import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pytest_biasgate.checks.rule import Standard, judge
from pytest_biasgate.engines.frozen import score
from pytest_biasgate.probes.views import View
from pytest_biasgate.sampling.draw import draw
from pytest_biasgate.sources.dataset import Entry
from pytest_biasgate.stats import statistics
from pytest_biasgate.stats.folds import cross_validation, given_split, shuffles
from pytest_biasgate.stats.heads import fitted, held_out_scores, prepared
from pytest_biasgate.stats.limits import accuracy_at, carried_over
from pytest_biasgate.stats.ranking import take_greatest

seeded = settings(derandomize=True, deadline=None, max_examples=40)
VIEW = View("view", None)


def test_limits_follow_the_class_count():
    assert [accuracy_at(1.5, classes) for classes in (2, 10, 20)] == pytest.approx([0.856, 0.51, 0.38], abs=0.005)
    assert accuracy_at(0, 1000) == pytest.approx(0.001)
    assert carried_over(accuracy_at(1.5, 2), 2, 10) == pytest.approx(accuracy_at(1.5, 10), abs=0.001)


def test_tail_and_interval_agree_with_scipy():
    test = stats.binomtest(70, 200, 0.25, alternative="greater")
    assert statistics.p_value(0.35, 0.25, 200) == pytest.approx(test.pvalue)
    wilson = stats.binomtest(70, 200).proportion_ci(method="wilson")
    assert statistics.wilson(0.35, 200, 1.959964) == pytest.approx(tuple(wilson))


def test_always_guessing_the_large_class_scores_chance():
    assert statistics.balanced_accuracy(np.repeat([0, 1], [900, 100]), np.zeros(1000, int), 2) == 0.5


@seeded
@given(st.integers(0, 1000))
def test_separation_is_that_of_the_auc_even_with_ties(seed):
    random = np.random.default_rng(seed)
    values, labels = random.integers(0, 6, 60), random.permutation(60) % 3
    auc = stats.mannwhitneyu(values[labels == 1], values[labels != 1]).statistic / (20 * 40)
    assert statistics.against_rest(values, labels, 3)[0][1] == pytest.approx(2**0.5 * stats.norm.ppf(auc))
    normal = stats.norm.ppf((stats.rankdata(values) - 0.5) / 60)
    z = 60**0.5 * np.corrcoef(normal, labels == 1)[0, 1]
    assert np.ravel(statistics.against_rest(values, (labels == 1) - 1, 1)) == pytest.approx(
        [2**0.5 * stats.norm.ppf(auc), z]
    )


@seeded
@given(st.integers(0, 1000), st.booleans())
def test_groups_stay_whole_in_folds_and_in_shuffles(seed, one_label_a_group):
    random = np.random.default_rng(seed)
    groups = random.integers(0, 40, 300)
    labels = groups % 3 if one_label_a_group else (np.unique(groups, return_inverse=True)[1] + np.arange(300)) % 3
    design = cross_validation(labels, groups)
    assert set(design.folds) == set(range(5))
    for group in np.unique(groups):
        own = groups == group
        assert len(set(design.folds[own])) == 1
        for shuffled in shuffles(design, 2, seed):
            is_pure = len(set(labels[own])) == 1
            assert len(set(shuffled[own])) == 1 if is_pure else sorted(shuffled[own]) == sorted(labels[own])


def test_a_test_image_whose_group_trains_is_not_scored():
    design = given_split(np.array([0, 0, 1]), np.array([7, 7, 8]), np.array([False, True, True]))
    assert design.scored.tolist() == [False, False, True]


@pytest.mark.parametrize(("sizes", "group_size"), [((150, 150), 1), ((450, 50), 1), ((8,) * 40, 1), ((200, 200), 8)])
def test_with_no_signal_intervals_hold_chance_and_alarms_are_rare(sizes, group_size):
    random = np.random.default_rng(0)
    labels, groups = np.repeat(range(len(sizes)), sizes), np.arange(sum(sizes)) // group_size
    results = []
    for seed in range(100):
        features = random.normal(size=(groups.max() + 1, 24))[groups] + random.normal(0, 0.3, (len(groups), 24))
        held_out = score(VIEW, features, cross_validation(labels, groups), seed)
        results.append(
            judge("probe", [held_out], list(map(str, range(len(sizes)))), Standard(0.01, 1 / len(sizes), 0.5))
        )
    assert sum(result.interval[0] <= result.chance <= result.interval[1] for result in results) >= 92
    assert sum(result.verdict == "biased" for result in results) <= 3
    assert np.mean([result.accuracy for result in results]) == pytest.approx(1 / len(sizes), abs=0.015)


@pytest.mark.parametrize("sizes", [(600, 600), (1800, 200)])
def test_the_head_comes_near_the_best_possible_accuracy(sizes):
    labels = np.repeat([0, 1], sizes)
    features = np.random.default_rng(0).normal(size=(len(labels), 20))
    features[:, 0] += 2 * labels
    held_out = score(VIEW, features, cross_validation(labels, np.arange(len(labels))), 0)
    assert held_out.accuracy == pytest.approx(stats.norm.cdf(1), abs=0.03)


@pytest.mark.parametrize("classes", [3, 1000])
def test_one_class_given_away_is_found_among_few_or_many(classes):
    labels = np.repeat(range(classes), 10 if classes > 3 else 100)
    features = np.random.default_rng(0).normal(size=(len(labels), 16))
    features[labels == 2, 0] += 8
    held_out = score(VIEW, features, cross_validation(labels, np.arange(len(labels))), 0)
    result = judge("probe", [held_out], list(map(str, range(classes))), Standard(0.001, accuracy_at(2, classes), 0.92))
    assert [(finding.kind, finding.subject) for finding in result.findings] == [("class", "2")]


def entries(*sizes):
    return [Entry(f"{label}/{number}.png", str(label)) for label, size in enumerate(sizes) for number in range(size)]


@seeded
@given(st.lists(st.integers(1, 200), min_size=2, max_size=8), st.integers(10, 500))
def test_the_sample_is_as_equal_as_the_classes_allow(sizes, limit):
    sample = draw(entries(*sizes), limit, 0)
    taken = [sum(entry.label == str(label) for entry in sample) for label in range(len(sizes))]
    assert len(set(sample)) == min(limit, sum(sizes))
    assert all(count == size or count >= max(taken) - 1 for count, size in zip(taken, sizes, strict=True))
    assert sample == draw(reversed(entries(*sizes)), limit, 0)


def test_adding_files_changes_few_members_and_a_seed_changes_most():
    before = set(draw(entries(1000, 1000), 200, 0))
    assert len(before - set(draw(entries(1020, 1020), 200, 0))) <= 10
    assert len(before - set(draw(entries(1000, 1000), 200, 1))) > 150


def test_the_sample_spreads_over_groups():
    crowded = [entry._replace(group=str(min(number, 9))) for number, entry in enumerate(entries(500))]
    assert len({entry.group for entry in draw(crowded, 10, 0)}) == 10


@seeded
@given(rows=st.integers(20, 60), columns=st.integers(1, 90), classes=st.integers(2, 10), seed=st.integers(0, 99))
def test_the_quicker_ways_to_score_give_the_fitted_heads_scores(rows, columns, classes, seed):
    features = np.random.default_rng(seed).normal(size=(rows - 3, columns))[np.arange(rows) % (rows - 3)]
    inputs, labels = prepared(features, "network"), np.arange(rows) % classes
    folds = cross_validation(labels, np.arange(rows)).folds
    (scores,) = held_out_scores(inputs, "network", labels[None], folds)
    for head in fitted(inputs, "network", labels[None], folds):
        np.testing.assert_allclose(scores[head.held], inputs[head.held] @ head.weights.T + head.offsets, atol=0.01)


@seeded
@given(st.integers(0, 1000), st.integers(1, 8))
def test_the_greatest_few_are_those_of_a_sort(seed, count):
    table = np.random.default_rng(seed).integers(5, size=(6, 9)).astype(np.float32)
    columns, values = take_greatest(table.copy(), count)
    assert (columns == np.argsort(-table, kind="stable")[:, :count]).all()
    assert (values == np.take_along_axis(table, columns, 1)).all()
