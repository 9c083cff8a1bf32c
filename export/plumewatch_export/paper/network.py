"""The published network: spatial dropout, a GRU, batch normalisation, dropout and a softmax."""

from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from plumewatch.core.leak.background import Array
from plumewatch.models.bundle import Bundle, Check, Manifest
from plumewatch.models.windowed_spec import WindowedSpec
from plumewatch_export.leak import onnx_graph
from plumewatch_export.leak.features import Tensor
from plumewatch_export.paper.windows import Windows
from plumewatch_export.trials.charts import Curves
from plumewatch_export.trials.grading import Answers

tf.get_logger().setLevel("ERROR")  # it takes each trial of a search for needless retracing

EPOCHS = 100
_PATIENCE, _PLATEAU = 15, 5  # epochs


class Settings(NamedTuple):
    """The defaults are the paper's best."""

    units: int = 30
    initialiser: str = "he_uniform"
    l1: float = 0.000569
    l2: float = 0.001796
    spatial_dropout: float = 0.3
    dropout: float = 0.2
    learning_rate: float = 0.001
    batch_size: int = 64

    def __str__(self) -> str:
        return ", ".join(
            f"{name.replace('_', ' ')} {value:{'.3g' if isinstance(value, float) else ''}}"
            for name, value in self._asdict().items()
        )


class Lesson(NamedTuple):
    training: Windows
    validation: Windows
    classes: int
    settings: Settings = Settings()
    epochs: int = EPOCHS
    seed: int = 0


class Fitted(NamedTuple):
    """Plain data, so that it can come back from a worker."""

    settings: Settings
    weights: list[Array]
    training_loss: list[float]  # by epoch
    validation_loss: list[float]
    accuracy: float  # on the validation windows

    @property
    def curves(self) -> Curves:
        epochs = range(1, len(self.training_loss) + 1)
        return Curves("Epoch", epochs, self.training_loss, self.validation_loss)

    def network(self) -> Any:
        shape = (None, len(self.weights[0]))
        network = build(self.settings, shape, classes=len(self.weights[-1]))
        network.set_weights(self.weights)
        return network


def build(settings: Settings, shape: tuple[int | None, ...], classes: int, seed: int = 0) -> Any:
    """Each layer has its own seed: a global one would be shared by a worker's threads."""
    seeds = iter(np.random.default_rng(seed).integers(2**30, size=5).tolist())
    initialisers, layers = keras.initializers, keras.layers
    return keras.Sequential(
        [
            keras.Input(shape),
            layers.SpatialDropout1D(settings.spatial_dropout, seed=next(seeds)),
            layers.GRU(
                settings.units,
                kernel_initializer=getattr(initialisers, settings.initialiser)(next(seeds)),
                recurrent_initializer=initialisers.Orthogonal(seed=next(seeds)),
                kernel_regularizer=keras.regularizers.L1L2(settings.l1, settings.l2),
                name="gru",
            ),
            layers.BatchNormalization(name="norm"),
            layers.Dropout(settings.dropout, seed=next(seeds)),
            layers.Dense(
                classes,
                "softmax",
                kernel_initializer=initialisers.GlorotUniform(next(seeds)),
                name="classes",
            ),
        ]
    )


def fit(lesson: Lesson) -> Fitted:
    """Keeps the weights of the epoch with the least validation loss."""
    settings, training = lesson.settings, lesson.training
    network = build(settings, training.inputs.shape[1:], lesson.classes, lesson.seed)
    size = min(settings.batch_size, len(training.labels))
    steps = len(training.labels) // size
    network.compile(
        keras.optimizers.Adam(settings.learning_rate),
        "sparse_categorical_crossentropy",
        jit_compile=True,
        steps_per_execution=steps,
    )
    plain = tf.data.Options()
    plain.autotune.enabled = False  # closing its thread can hang when two trials share a process
    history = network.fit(
        _batches(lesson, steps, size).with_options(plain),
        steps_per_epoch=steps,
        validation_data=tf.data.Dataset.from_tensors(tuple(lesson.validation)).with_options(plain),
        epochs=lesson.epochs,
        shuffle=False,
        verbose=0,
        callbacks=[
            keras.callbacks.EarlyStopping(patience=_PATIENCE, restore_best_weights=True),
            keras.callbacks.ReduceLROnPlateau(factor=0.5, patience=_PLATEAU, min_lr=1e-6),
        ],
    ).history
    accuracy = answers(network, lesson.validation).accuracy
    return Fitted(settings, network.get_weights(), history["loss"], history["val_loss"], accuracy)


def _batches(lesson: Lesson, steps: int, size: int) -> Any:
    """Every epoch's. TensorFlow's own shuffle depends on what the process has seeded before."""
    rng, count = np.random.default_rng(lesson.seed), len(lesson.training.labels)
    order = [rng.permutation(count)[: steps * size].astype(np.int32) for _ in range(lesson.epochs)]
    inputs, labels = map(tf.constant, lesson.training)
    return tf.data.Dataset.from_tensor_slices(np.reshape(order, (-1, size))).map(
        lambda rows: (tf.gather(inputs, rows), tf.gather(labels, rows))
    )


def answers(network: Any, windows: Windows) -> Answers:
    return Answers(network(windows.inputs).numpy(), windows.labels)


def to_bundle(fitted: Fitted, spec: WindowedSpec, known: Array) -> Bundle:
    """`known` are windows on which the gateway will check the graph against Keras."""
    network = fitted.network()
    gru, norm, classes = (network.get_layer(name) for name in ("gru", "norm", "classes"))

    def outputs(recur: Callable[..., Tensor], window: Tensor) -> dict[str, Tensor]:
        states = recur(tf.transpose(window, [1, 0, 2]), tf.zeros([tf.shape(window)[0], gru.units]))
        return {"chances": classes(norm(states[-1], training=False))}

    weights = {f"{layer.name}.{w.name}": w for layer in (gru, norm, classes) for w in layer.weights}
    window = tf.TensorSpec([None, *known.shape[1:]], name="window")
    graph = onnx_graph.convert(outputs, [window], weights, gru)
    check = Check.of({"window": known}, {"chances": network(known).numpy()})
    scores = {"validation_accuracy": fitted.accuracy, "parameters": float(network.count_params())}
    return Bundle(Manifest(version=1, spec=spec, scores=scores), graph, (check,))
