import numpy as np

from tests.support.daemon import replay
from tests.support.turbine import START, TAGS, prepare, rows_of


def test_a_replayed_year_is_predicted_flagged_and_corrected(field_data, tmp_path):
    site, rows = prepare(field_data, tmp_path), rows_of(field_data, 2012)
    given = np.arange(len(rows)) % 10 == 0
    lines = [",".join(["time", *TAGS])]
    for n, row in enumerate(rows.tolist()):
        cells = [START + 3600 * n, *(row if given[n] else [*row[:-2], "", ""])]
        lines.append(",".join(map(str, cells)))
    (tmp_path / "2012.csv").write_text("\n".join(lines))
    published = replay(site, tmp_path / "2012.csv")
    predictions, samples = (
        [payload for topic, payload in published if topic.endswith(kind)]
        for kind in ("prediction", "sample")
    )
    assert len(predictions) == len(rows)
    raw, values = (
        abs([[each[field]["CO"], each[field]["NOX"]] for each in predictions] - rows[:, -2:])
        for field in ("raw", "values")
    )
    assert [each["breach"] for each in samples] == (raw[given] > [1.5, 8.0]).any(axis=1).tolist()
    scales = rows_of(field_data, 2011)[::7, -2:].std(axis=0)
    assert (values[~given] / scales).mean() < 0.8 * 0.286  # the best peer in the benchmark
