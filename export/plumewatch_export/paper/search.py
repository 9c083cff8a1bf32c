"""KerasTuner's random search. No draw depends on a result, so all trials can run at once."""

from tempfile import TemporaryDirectory

import keras_tuner
from tqdm import tqdm

from plumewatch_export.paper.network import Fitted, Lesson, Settings, fit
from plumewatch_export.parallel import Map


def search(lesson: Lesson, trials: int, spread: Map) -> list[Fitted]:
    """Best first, by validation accuracy. One of the trials has the paper's own best settings."""
    drawn = [Settings(), *draw(trials - 1, lesson.seed)]
    fits = spread(fit, [lesson._replace(settings=settings) for settings in drawn])
    return sorted(
        tqdm(fits, "Searching", len(drawn), unit="network", disable=None),
        key=lambda fitted: (-fitted.accuracy, min(fitted.validation_loss)),
    )


def draw(count: int, seed: int) -> list[Settings]:
    """The paper gives the first four ranges. It names the rest, and ours hold its values."""
    space = keras_tuner.HyperParameters()
    space.Int("units", 30, 50)
    space.Choice("initialiser", ["he_normal", "glorot_normal", "he_uniform", "glorot_uniform"])
    space.Float("l1", 1e-5, 1e-3, sampling="log")
    space.Float("l2", 1e-3, 1e-2, sampling="log")
    space.Choice("spatial_dropout", [0.0, 0.1, 0.3])
    space.Choice("dropout", [0.1, 0.2, 0.3])
    space.Choice("learning_rate", [0.001, 0.003, 0.01])
    space.Choice("batch_size", [32, 64, 128])
    with TemporaryDirectory() as folder:
        oracle = keras_tuner.RandomSearch(
            lambda _: None,
            objective="val_accuracy",
            max_trials=count,
            seed=seed + 1,  # it takes 0 for no seed
            hyperparameters=space,
            tune_new_entries=False,
            directory=folder,
        ).oracle
        oracle.verbose = 0
        trials = [oracle.create_trial(f"worker{n}") for n in range(count)]
    return [Settings(**trial.hyperparameters.values) for trial in trials]
