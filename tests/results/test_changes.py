import numpy as np
import pytest
from studies import coins, finish

from cutline import CutlineError, Study, compare

COUNT = 400
BEFORE = np.random.default_rng(0).uniform(0.05, 0.95, COUNT)
BROKEN = np.flatnonzero(BEFORE > 0.7)[::3]


def studied(means, seed, scale="binary", **options):
    study = Study(range(len(means)), threshold=0.5, budget=25 * len(means), scale=scale, **options)
    random = np.random.default_rng(seed)
    draw = (lambda items: random.normal(means[items], 0.3)) if scale == "real" else coins(means, random)
    return finish(study, draw, 9 * len(means))


def before_and_after_breaking(seed, scale):
    after, old = BEFORE.copy(), studied(BEFORE, seed, scale)
    after[BROKEN] = 0.1
    return old, studied(after, seed + 1, scale, earlier=old)


@pytest.fixture(scope="module")
def old():
    return studied(BEFORE, 1)


def test_where_nothing_changed_next_to_nothing_is_listed(old):
    changes = compare(old, studied(BEFORE, 2, earlier=old))
    assert len({*changes.worse, *changes.better, *changes.crossed}) <= 2
    assert sum(change.p_crossed for change in changes) < 0.03 * COUNT


@pytest.mark.parametrize("scale", ["binary", "real"])
def test_the_chances_are_honest_though_the_new_study_was_given_the_old(scale):
    old, new = before_and_after_breaking(1, scale)
    changes = compare(old, new)
    for listed in (changes.worse, changes.regressed):
        found = np.isin(listed, BROKEN)
        assert found.sum() >= len(BROKEN) / 2 and found.mean() >= 0.85
    expected = sum(change.p_regressed for change in changes)
    assert expected == pytest.approx(len(BROKEN), abs=3 * len(BROKEN) ** 0.5)
    # Two 95% intervals of an unchanged item may be apart, but seldom.
    assert sum(change.settled and change.item not in BROKEN for change in changes) <= 0.02 * COUNT
    assert compare(old, new, lower_is_better=True).better == changes.worse
    assert f"{len(changes.worse)} worse" in str(changes)


# The share varies by about 0.05 between yes/no runs, and by 0.02 between real ones.
@pytest.mark.parametrize(("scale", "runs"), [("binary", 16), ("real", 1)])
def test_most_items_listed_as_worse_are_found_to_have_regressed(scale, runs):
    shares = []
    for run in range(runs):
        changes = compare(*before_and_after_breaking(1 + 2 * run, scale))
        shares.append(np.isin(changes.regressed, BROKEN).sum() / len(changes.worse))
    assert np.mean(shares) >= 0.85


def test_items_that_all_fell_a_little_are_not_said_to_have_crossed():
    """Those that always passed now pass 85% of the time, and so are still above the line."""
    before = np.r_[np.ones(320), np.zeros(400), np.linspace(0.1, 0.7, 80)]
    old, new = (
        finish(Study(range(800), threshold=0.8, budget=4000), coins(rates, seed), 400)
        for seed, rates in enumerate([before, 0.85 * before])
    )
    changes = compare(old, new)
    assert len(changes.regressed) <= 2 and len(changes.worse) > 50
    error = (changes.overall.high - changes.overall.low) / 4
    assert changes.overall.estimate == pytest.approx(-0.15 * before.mean(), abs=4 * error) and error < 0.015
    assert "The overall mean got worse" in str(changes)
    assert "got better" in str(compare(old, new, lower_is_better=True))


def test_ids_may_overlap_in_part_and_differ_in_type(old):
    new = Study(["7", "other"], threshold=0.7, budget=1)
    new.import_results([("7", 1), ("other", 0)])
    changes = compare(old, new.result())
    assert ([change.item for change in changes], changes.left_out) == (["7"], ["other"])
    assert changes["7"].old == old[7].estimate


def test_what_cannot_be_compared_is_refused(old):
    with pytest.raises(CutlineError, match=r"scales binary and 1\.\.5"):
        compare(old, Study([1], threshold=3, scale=(1, 5), budget=1).result())
    study = Study(["another"], threshold=0.5, budget=1)
    with pytest.raises(CutlineError, match="The new study has no values"):
        compare(old, study.result())
    with pytest.raises(CutlineError, match="The old study has no values"):
        compare(study.result(), old)
    study.import_results([("another", 1)])
    with pytest.raises(CutlineError, match="No item has a verdict in both"):
        compare(old, study.result())
    with pytest.raises(CutlineError, match="two results"):
        compare(old, "new.db")
