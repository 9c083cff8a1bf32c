"""Surrogate accuracy beside its peers: the gas turbine, and the simulated heat exchangers.

python -m tests.benchmarks.surrogate_accuracy [--field-data FOLDER] [--only turbine|exchangers]

Each peer is shown at the best of its settings on the very rows that it is scored on.
"""

import argparse
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from river import forest, linear_model, neighbors, optim, tree
from sklearn.neural_network import MLPRegressor

from plumewatch.site.load import load_site
from plumewatch.tables.series import read_columns
from plumewatch_export import parallel
from plumewatch_export.surrogate import exchangers
from plumewatch_export.surrogate.conversion import to_bundle
from plumewatch_export.surrogate.graph import from_bundle
from plumewatch_export.surrogate.network import Network, mean_error
from plumewatch_export.surrogate.offline import in_units, standardised
from plumewatch_export.surrogate.study import RATES
from plumewatch_export.surrogate.training import train
from plumewatch_export.surrogate.trials import Case, run_plumewatch, run_strategy
from tests.support.surrogates import estimate_fouling

RIVER = {
    "linear": lambda rate: linear_model.LinearRegression(optim.SGD(rate), intercept_lr=0.05),
    "neighbours": lambda k, window: neighbors.KNNRegressor(
        k, neighbors.LazySearch(window), "weighted_mean"
    ),
    "adaptive tree": lambda grace: tree.HoeffdingAdaptiveTreeRegressor(grace, seed=0),
    "adaptive forest": lambda grace: forest.ARFRegressor(
        max_features=0.6, grace_period=grace, seed=0
    ),
    "Mondrian forest": lambda: forest.AMFRegressor(seed=0),
}
RIVER_SETTINGS = [
    *(("linear", rate) for rate in (0.003, 0.01, 0.03)),
    *(("neighbours", k, window) for k in (3, 5, 10) for window in (50, 100, 400, 1000)),
    *((name, grace) for name in ("adaptive tree", "adaptive forest") for grace in (25, 100)),
    ("Mondrian forest",),
]


def ours(case, retrain):
    return run_plumewatch(case, retrain).predictions


def strategy(case, name, *settings):
    return run_strategy(case, name, *settings).predictions


def bias_update(case, gain):
    network, spec = from_bundle(case.baseline)
    predictions = in_units(network(standardised(case.inputs, spec.inputs)), spec.outputs)
    bias = np.zeros(len(spec.outputs))
    for row, reference in zip(predictions, case.references, strict=True):
        row += bias
        bias += gain * np.nan_to_num(reference - row)
    return predictions


def river(case, name, *settings):
    spec = case.baseline.manifest.spec
    x, y = standardised(case.inputs, spec.inputs), standardised(case.references, spec.outputs)
    predictions = np.empty_like(y)
    for n, offline in enumerate(case.offline.y.array().T):
        model = RIVER[name](*settings)
        for row, label in zip(case.offline.x.array().tolist(), offline.tolist(), strict=True):
            model.learn_one(dict(enumerate(row)), label)
        for t, (row, label) in enumerate(zip(x.tolist(), y[:, n].tolist(), strict=True)):
            predictions[t, n] = model.predict_one(dict(enumerate(row)))
            if not np.isnan(label):
                model.learn_one(dict(enumerate(row)), label)
    return in_units(predictions, spec.outputs)


def stock_network(trained):
    """As the paper trains it: 50 units, and scikit-learn's defaults run to convergence."""
    with warnings.catch_warnings(action="ignore"):
        mlp = MLPRegressor(hidden_layer_sizes=(50,), max_iter=2000, random_state=0)
        mlp.fit(trained.offline.x.array(), trained.offline.y.array())
    return to_bundle(Network.of(mlp), trained.bundle.manifest.spec, 1, {})


def call(task):
    return task()


def turbine(folder, years, spread):
    site = load_site(folder / "site.toml")
    surrogate = site.surrogates[0]
    read = partial(
        read_columns, tags=surrogate.inputs + surrogate.output_tags, settings=site.tables
    )
    offline = read(folder / "gt_2011.csv")[::7]
    trained, width = train(surrogate, offline), len(surrogate.inputs)
    stock, scales = stock_network(trained), offline[:, width:].std(axis=0)
    for year in years:
        inputs, labels = np.hsplit(read(folder / f"gt_{year}.csv"), [width])
        given = np.arange(len(labels)) % 10 == 0
        references = np.where(given[:, None], labels, np.nan)
        case = Case(surrogate, trained.bundle, trained.offline, inputs, references)
        entrants = [
            ("Plumewatch, gateway alone", ours, case, False),
            ("Plumewatch, with the retrainer", ours, case, True),
            *((f"River, {name}", river, case, name, *rest) for name, *rest in RIVER_SETTINGS),
        ]
        for on, peer in (("stock", replace(case, baseline=stock)), ("our", case)):
            entrants.append((f"static, {on} network", bias_update, peer, 0))
            for gain in (0.05, 0.1, 0.2, 0.3, 0.5, 0.7):
                entrants.append((f"bias update, {on} network", bias_update, peer, gain))
            for rate in RATES[2:]:
                entrants.append((f"hybrid, {on} network", strategy, peer, "hybrid", rate))
        results = spread(call, [partial(*entrant[1:]) for entrant in entrants])
        best = {}
        for (name, _, _, *settings), predictions in zip(entrants, results, strict=True):
            error = (abs(predictions - labels) / scales)[~given].mean()
            best[name] = min(best.get(name, (np.inf, [])), (error, settings))
        print(f"\nTurbine, {year}: mean absolute error in offline deviations")
        for name, (error, settings) in sorted(best.items(), key=lambda item: item[1][0]):
            print(f"  {name:<32} {error:.3f}  {settings}")


def exchanger_seed(seed):
    trained = train(exchangers.SURROGATE, exchangers.offline_rows(seed))
    inputs, measured = np.hsplit(exchangers.online_rows(seed), [len(exchangers.RANGES)])
    case = Case(exchangers.SURROGATE, trained.bundle, trained.offline, inputs, measured)
    x, y = trained.offline.x.array(), trained.offline.y.array()

    def scores(trial):
        forgetting = mean_error(trial.network(x), y) / mean_error(trained.offline.fit.array(), y)
        return mean_error(trial.predictions, measured), forgetting

    hybrid = min(scores(run_strategy(case, "hybrid", r, n)) for r in RATES[:4] for n in (20, 150))
    errors = abs(np.subtract(*estimate_fouling(trained.bundle, seed)))[10:]
    return (*scores(run_plumewatch(case)), *hybrid, errors.mean(), errors.max())


def heat_exchangers(spread):
    print("\nHeat exchangers: online error in °C, offline error over the baseline's, and the")
    print("error of the hidden fouling factors as a share of their range")
    header = ("ours", "offline", "hybrid", "offline", "mean", "largest")
    print("  seed", *(f"{name:>8}" for name in header))
    seeds = (0, 4, 5, 6, 7)  # 1 to 3 served in development
    for seed, row in zip(seeds, spread(exchanger_seed, seeds), strict=True):
        print(f"  {seed:>4}", *(f"{value:8.3f}" for value in row))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--field-data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--years", type=int, nargs="+", default=[2012, 2013])
    parser.add_argument("--only", choices=["turbine", "exchangers"])
    parallel.add_arguments(parser)
    args = parser.parse_args()
    with parallel.workers(args.cluster, args.jobs) as spread:
        if args.only != "exchangers":
            if (folder := args.field_data / "gas-turbine").is_dir():
                turbine(folder, args.years, spread)
            else:
                print(f"Skipped the turbine: no field data at {folder}")
        if args.only != "turbine":
            heat_exchangers(spread)


if __name__ == "__main__":
    main()
