from clustertop.analysis.when.scores import Accuracy, BacktestRow, backtest_rows, score
from clustertop.answers.when_backtest import score_sentences
from clustertop.model.past import ClusterPast
from clustertop.model.period import Period
from clustertop.policy import Policy
from tests.support.past import run
from tests.support.recording import at


def row(waited, likely=600, bound=3000, *, has_started=True, expected=None, basis_jobs=9):
    return BacktestRow(
        cluster="lab",
        id="1",
        submitted_at=None,
        queue=None,
        waited_seconds=waited if has_started else None,
        least_wait_seconds=waited,
        likely_wait_seconds=likely,
        bound_wait_seconds=bound,
        basis_jobs=basis_jobs,
        expected_wait_seconds=expected,
    )


def test_a_job_that_has_not_started_can_miss_its_bound_but_not_keep_it():
    rows = [row(0), row(3060), row(3061), row(10, has_started=False), row(9000, has_started=False), row(5, None, None)]
    found = score("lab", rows)
    assert (found.jobs, found.forecasts, found.bound_held) == (6, 5, 0.5)


def test_the_scheduler_is_compared_on_the_jobs_that_it_estimated():
    found = score("lab", [row(0), row(700, expected=7000), row(1260, expected=1300)])
    assert found.likely == Accuracy(jobs=3, within_factor_2=0.6667, median_error_seconds=600)
    assert found.likely_if_expected == Accuracy(jobs=2, within_factor_2=1, median_error_seconds=380)
    assert found.expected == Accuracy(jobs=2, within_factor_2=0.5, median_error_seconds=3170)


def test_waits_and_the_schedulers_estimate_count_from_eligibility():
    runs = [
        run("1", started=30, submitted_at=at(0), eligible_at=at(20), expected_start_at=at(50)),
        run("2", ended=None, started_at=None, outcome="waiting", submitted_at=at(40), eligible_at=at(40)),
    ]
    past = ClusterPast(cluster="lab", period=Period(at(0), at(999)), observed_at=at(100), runs=runs)
    started, waiting = backtest_rows(past, lambda snapshot: Policy())
    assert (started.waited_seconds, started.expected_wait_seconds) == (600, 1800)
    assert (waiting.waited_seconds, waiting.least_wait_seconds) == (None, 3600)


def test_a_now_that_fails_is_not_laid_to_the_forecast():
    told_now = [row(waited, 0, 0, basis_jobs=0) for waited in (2, 500, 500, 500)]
    found = score("lab", [row(10), row(20), *told_now])
    assert (found.bound_held, found.learned_bound_held, found.told_now, found.now_held) == (0.5, 1, 4, 0.25)
    heading, learned, now, _ = (sentence.text for sentence in score_sentences(found))
    assert heading == "lab: 2 of 6 jobs got a forecast from their past."
    assert "Do not rely" not in learned
    assert '25% of those started within a minute. Do not rely on a "now"' in now


def test_a_bound_that_is_often_missed_is_warned_of_in_words():
    assert "Do not rely on that time" in score_sentences(score("lab", [row(10), row(9000)]))[1].text
