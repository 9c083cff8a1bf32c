import pytest

from plumewatch.errors import UserError
from plumewatch_export.parallel import workers


def test_local_processes_give_results_in_order_and_pass_errors_on():
    with workers(jobs=2) as spread:
        assert list(spread(abs, range(0, -50, -1))) == list(range(50))
        with pytest.raises(ValueError, match="many"):
            list(spread(int, ["1", "many"]))


def test_an_address_that_is_not_one_is_a_plain_error():
    with pytest.raises(UserError, match="no Dask scheduler"), workers("nonsense://127.0.0.1:1"):
        pass
