"""The alarm logic, on chances given by hand."""

from plumewatch.core.leak.decision import Decision, Judge, Moment
from tests.support.leaks import PAD

WEST, EAST = [3.0, 0.0], [-3.0, 0.0]
CLEAN, AT_D2 = [0.0] * 8, [0, 0, 5.0, 0, 0, 0, 0, 0]


class Run:
    def __init__(self):
        self.judge, self.decision = Judge(PAD.area()), Decision()

    def play(self, frames, leak=1.0, sources=(1, 0, 0), gas=AT_D2, wind=WEST):
        exposure = [float(wind == WEST)] * 3
        for _ in range(frames):
            now = Moment(leak, 0.0, list(sources), [0.0] * 3, [0.5] * 3, exposure, gas, wind)
            self.decision = self.judge.step(self.decision, now)
        return self.decision


def test_a_short_spike_raises_nothing_however_sure_the_model():
    run = Run()
    run.play(3)
    assert not run.play(50, gas=CLEAN).active
    assert Run().play(4).active


def test_gas_on_two_detectors_raises_sooner():
    assert Run().play(2, gas=[0, 5.0, 5.0, 0, 0, 0, 0, 0]).active


def test_a_name_needs_more_to_be_given_than_to_be_kept():
    run = Run()
    assert run.play(5, sources=(0.65, 0.35, 0)).named == []
    assert run.play(1, sources=(0.9, 0.1, 0)).named == ["S0"]
    assert run.play(5, sources=(0.65, 0.35, 0)).named == ["S0"]
    assert run.play(1, sources=(0.3, 0.6, 0)).named == []


def test_the_likelier_of_two_names_comes_first():
    run = Run()
    run.play(5)
    assert run.play(1, sources=(0.98, 0.99, 0)).named == ["S0", "S1"]
    assert run.play(1, sources=(0.7, 0.99, 0)).named == ["S1", "S0"]


def test_a_short_gap_in_the_gas_does_not_clear():
    run = Run()
    run.play(5)
    assert run.play(10, leak=0, gas=CLEAN).active
    assert not run.play(15, leak=0, gas=CLEAN).active


def test_clearing_waits_for_a_wind_that_would_show_the_gas():
    run = Run()
    run.play(5)
    assert run.play(500, leak=0, gas=CLEAN, wind=EAST).named == ["S0"]
    assert not run.play(2, leak=0, gas=CLEAN).active


def test_half_an_hour_of_clean_air_clears_whatever_the_model_says():
    run = Run()
    run.play(5)
    assert not run.play(30, gas=CLEAN).active
