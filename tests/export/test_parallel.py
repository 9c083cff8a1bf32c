import os

import pytest
from distributed import LocalCluster

from plumewatch.errors import UserError
from plumewatch_export.parallel import workers
from plumewatch_export.surrogate.training import train
from tests.support.surrogates import COLUMN, plant


def test_local_processes_give_results_in_order_and_pass_errors_on():
    with workers(jobs=2) as spread:
        assert list(spread(abs, range(0, -50, -1))) == list(range(50))
        with pytest.raises(ValueError, match="many"):
            list(spread(int, ["1", "many"]))


def test_a_dask_cluster_trains_the_same_bundle_as_this_process():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, workers(cluster.scheduler_address) as spread:
        assert os.getpid() not in [int(each) for each in spread(os.readlink, ["/proc/self"] * 4)]
        remote = train(COLUMN, plant(60), units=4, spread=spread)
    with workers(jobs=1) as spread:
        assert (
            remote.bundle.pack() == train(COLUMN, plant(60), units=4, spread=spread).bundle.pack()
        )


def test_an_address_that_is_not_one_is_a_plain_error():
    with pytest.raises(UserError, match="no Dask scheduler"), workers("nonsense://127.0.0.1:1"):
        pass
