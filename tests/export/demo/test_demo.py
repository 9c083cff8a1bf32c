from tests.support.daemon import plumewatch


def test_the_demo_shows_a_leak_from_raise_to_clear_and_a_retraining():
    done = plumewatch("demo", package="plumewatch_export", timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Status page: http://127.0.0.1:" in done.stdout
    for story in (
        ("starts to leak", "alarm raised", "source named", "is isolated", "alarm cleared"),
        ("exchangers foul", "Accuracy breach", "Signature checked", "error has fallen"),
    ):
        places = [done.stdout.index(words) for words in story]
        assert places == sorted(places)
    named = [line for line in done.stdout.splitlines() if "source named" in line]
    assert all("Compressor" in line for line in named)
