from csj_ray.runtime.estimate import Estimate


def test_a_run_that_sizes_itself_shows_each_phase():
    estimate = Estimate(is_weighed=False)
    assert estimate.at(0, 0, False, {}) == (0, "? left of this phase")
    estimate.at(50, 0, False, {"encoding": 0.25})
    assert estimate.at(110, 0, False, {"encoding": 0.5}) == (0.5, "02:00 left of this phase")
    estimate.at(300, 0.01, True, {"training": 0.5})
    assert estimate.at(310, 0.02, True, {"training": 0.75}) == (0.75, "00:10 left of this phase")
    assert estimate.at(320, 0.02, True, {"training": 0.25})[1] == "? left of this phase"  # anew


def test_another_run_is_timed_as_a_whole_once_it_trains():
    estimate = Estimate(is_weighed=True)
    estimate.at(0, 0, False, {"teaching": 0})
    assert estimate.at(30, 0, False, {"teaching": 0.5}) == (0, "00:30 left of this phase")
    estimate.at(60, 0.25, True, {"training": 0.5})
    assert estimate.at(120, 0.5, False, {"testing": 0.1}) == (0.5, "02:00 left")
