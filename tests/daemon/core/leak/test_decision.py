"""The alarm logic, on probabilities given by hand."""

from plumewatch.core.frames import AreaFrame
from plumewatch.core.leak.decision import AlarmLogic, Decision
from plumewatch.core.leak.evidence import FrameEvidence
from tests.support.leaks import BACKGROUND, PAD

WEST, CALM = [3.0, 0.0], [0.1, 0.0]
AT_D1 = [2.65, 1.4]  # a wind from S0 to D1
CLEAN, AT_D2 = [0.0] * 8, [0, 0, 2.5, 0, 0, 0, 0, 0]


class Run:
    def __init__(self):
        self.logic, self.decision = AlarmLogic(PAD.area()), Decision()

    def play(self, frames, leak=1.0, sources=(1, 0, 0), gas=AT_D2, wind=WEST, read=None):
        frame = AreaFrame("pad", 0.0, 0, [BACKGROUND + ppm for ppm in read or gas], *wind)
        far = [ppm > 3 for ppm in gas]
        for _ in range(frames):
            now = FrameEvidence(
                leak, 0.0, [*sources], [0] * 3, [0.5] * 3, gas, [0.1] * 8, far, frame
            )
            self.decision = self.logic.step(self.decision, now)
        return self.decision


def test_a_short_spike_raises_nothing_however_sure_the_model():
    run = Run()
    run.play(3)
    assert not run.play(50, gas=CLEAN).active
    assert Run().play(4).active


def test_gas_on_two_detectors_raises_sooner():
    assert Run().play(2, gas=[0, 2.5, 2.5, 0, 0, 0, 0, 0]).active


def test_plain_gas_raises_and_holds_whatever_the_model_says():
    run, plain = Run(), [0, 0, 50.0, 0, 0, 0, 0, 0]
    assert not run.play(3, leak=0, gas=plain).active
    assert run.play(1, leak=0, gas=plain).active
    assert (run.play(500, leak=0, gas=plain).active, run.decision.named) == (True, [])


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
    for wind in ([3.0, 0.8], CALM, [30.0, 0.0]):
        assert run.play(100, leak=0, gas=CLEAN, wind=wind).named == ["S0"]
        assert run.decision.awaited == ("wind", [])
    assert not run.play(4, leak=0, gas=CLEAN).active


def test_a_wind_from_the_source_to_another_detector_clears():
    run = Run()
    run.play(30)
    assert not run.play(20, leak=0, gas=CLEAN, wind=AT_D1).active


def test_each_of_two_leaks_must_be_ruled_out():
    run, from_s1_to_d7 = Run(), [-2.9, 0.9]
    run.play(10)
    run.play(10, sources=(1, 1, 0), gas=[0] * 7 + [2.5], wind=from_s1_to_d7)
    assert run.play(100, leak=0, gas=CLEAN, wind=from_s1_to_d7).active
    assert not run.play(5, leak=0, gas=CLEAN).active


def test_half_an_hour_of_clean_air_clears_whatever_the_model_says():
    run = Run()
    run.play(5)
    assert not run.play(30, gas=CLEAN).active


def test_sources_change_only_with_gas_in_sight():
    run = Run()
    run.play(10)
    run.play(10, gas=CLEAN, wind=CALM)
    assert run.play(100, sources=(0, 1, 0), gas=CLEAN, wind=CALM).named == ["S0"]
    assert run.decision.estimate.sources == [1, 0, 0]
    assert run.play(1, sources=(0, 1, 0)).named == ["S1"]


def test_gas_that_has_been_learnt_as_noise_is_no_clean_air():
    run = Run()
    run.play(10)
    run.play(60, leak=0, gas=CLEAN, read=AT_D2)
    assert run.decision.awaited == ("detectors", ["D2"])
    assert run.play(1, leak=0, gas=CLEAN).active
    assert not run.play(5, leak=0, gas=CLEAN).active
