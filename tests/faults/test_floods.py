from tests.faults import floods
from tests.faults.audit import assert_sound


def test_a_noisy_publisher_changes_no_other_area_s_alarms(tmp_path):
    found = floods.noisy(tmp_path, seconds=2, per_second=5000)
    assert_sound(found)
    assert not found["unlike replay"]
    assert found["too fast"] > 5000
