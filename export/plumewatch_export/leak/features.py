"""What the network is told about each detector, and each pairing of a detector with a source.

These run inside the exported graph. They use only distances and angles to the wind, so turning,
shifting or reordering a site changes nothing. Tensors are [feature, detector, source, frame, area],
with length 1 where an axis does not apply: long, contiguous last axes keep every operation fast.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from plumewatch.core.leak import background, senses

Tensor = Any

AIR, DETECTOR, PAIR, SOURCE = 7, 21, 13, 8  # features of each kind
_RATE_SCALE = 4.0  # natural-log units of kg/h to one unit of a feature


class Features(NamedTuple):
    air: Tensor
    detector: Tensor
    pair: Tensor
    source: Tensor
    working: Tensor
    exposure: Tensor  # 0 to 1: how squarely the wind takes each source's gas to a working detector


def describe(readings: Tensor, air: Tensor, offsets: Tensor) -> Features:
    rows = tf.split(tf.transpose(readings, [0, 3, 1, 2])[:, :, None], senses.READING_ROWS)
    weather = tf.split(air[:, None, None], senses.AIR_ROWS)
    east, north, up = tf.split(tf.transpose(offsets, [1, 2, 3, 0])[:, :, :, None], 3)
    traits = rows[senses.TRAITS_FROM :]
    working, noise = rows[senses.WORKING], traits[background.NOISE]

    speeds, trusts, headings = zip(
        *(_heading(*weather[2 * n : 2 * n + 2]) for n in range(senses.WINDS)), strict=True
    )
    trust = trusts[0]
    log_speed = tf.math.log(speeds[1] + 0.5 + 2 * (1 - weather[senses.HAS_WIND]))
    turn = tf.square(headings[0][0] - headings[2][0]) + tf.square(headings[0][1] - headings[2][1])
    unsteady = tf.nn.relu(1 - weather[senses.STEADINESS])
    air_features = [
        log_speed - 1,
        trust,
        weather[senses.HAS_WIND],
        0.3 * tf.math.log(unsteady + 0.002) + 1,
        0.3 * tf.math.log(turn + 0.002) + 1,
        0.5 * weather[senses.LOG_PERIOD] - 1.3,
        0.5 * (weather[senses.LOG_PPM_PER_KG] - 15),
    ]

    excess, before = rows[senses.EXCESS], rows[senses.EXCESS_BEFORE]
    sigmas = tf.nn.relu(excess) / noise
    earlier, jitter = rows[senses.EXCESS_EARLIER], traits[background.JITTER]
    # A background that wanders may hide steady gas, but not a sudden rise.
    rise = tf.nn.relu(excess - tf.minimum(before, earlier)) / jitter
    gas = _is_gas(tf.maximum(sigmas, tf.minimum(0.6 * rise, 2.5 * sigmas)))
    log_noise = tf.math.log(noise)
    strength = _compress(sigmas)
    busy = traits[background.BUSY]
    aim_east, aim_north = traits[background.AIM_EAST], traits[background.AIM_NORTH]
    move = tf.abs(excess - before)
    bend = tf.abs(excess - 2 * before + earlier)  # drift has none
    seen = _total(gas)
    # Gas that has come and gone with the wind is a plume's, and tells when to expect more.
    usual_east, usual_north = traits[background.USUAL_EAST], traits[background.USUAL_NORTH]
    sway = tf.nn.relu(1 - tf.square(usual_east) - tf.square(usual_north)) + 0.005
    lean_east, lean_north = aim_east - busy * usual_east, aim_north - busy * usual_north
    due = lean_east * (headings[0][0] - usual_east) + lean_north * (headings[0][1] - usual_north)
    tied = (tf.square(lean_east) + tf.square(lean_north)) / (sway * (busy * (1 - busy) + 0.02))
    detector_features = [
        gas,
        strength,
        _compress(tf.nn.relu(before) / noise),
        _compress(tf.nn.relu(earlier) / noise),
        _compress(tf.minimum(tf.nn.relu(-excess) / noise, 30.0)),
        gas * (0.4 * tf.math.log(move / (tf.abs(excess) + noise) + 0.01) + 1),
        tf.tanh(0.1 * rows[senses.SHARED] / noise),
        0.2 * log_noise,
        rows[senses.SATURATED],
        tf.sqrt(busy + 1e-4),
        (aim_east * headings[1][0] + aim_north * headings[1][1]) / (busy + 0.03),
        2 * tf.sqrt(tied + 1e-3),
        tf.tanh(0.5 * due / (sway * (busy + 0.02))),
        _compress(bend / jitter),
        _compress(rise),
        0.7 * (log_noise - tf.math.log(jitter)),
        tf.math.log(1 + seen - gas),
        traits[background.FLAT],
        traits[background.REPEATS],
        2 / (1 + traits[background.LESSONS]),
        traits[background.LEVEL] / (traits[background.LEVEL] + 10 * noise),
    ]

    level_m = tf.sqrt(tf.square(east) + tf.square(north) + 1e-4)
    distance = tf.sqrt(tf.square(level_m) + tf.square(up))
    wide, tall = 1 + 0.16 * distance, 1 + 0.09 * distance
    overhead = tf.minimum(tf.square(up / tall), 8.0)
    log_section = tf.math.log(3.14 * wide * tall)
    blur = 0.012 + 6 / (tf.square(level_m) + 6)  # radians squared: near a source, angles mean less
    to_east, to_north = east / level_m, north / level_m
    # Half the squared chord is 1 - cos, and keeps its precision at small angles.
    misses = [
        0.5 * (tf.square(to_east - h_east) + tf.square(to_north - h_north))
        for h_east, h_north in headings
    ]
    narrow = [t * tf.exp(miss * (-1 / blur)) for t, miss in zip(trusts, misses, strict=True)]
    width = 2 * blur + (0.3 * unsteady + 0.06 / (tf.square(speeds[1]) + 0.2))
    broad = [t / (1 + miss / width) for t, miss in zip(trusts, misses, strict=True)]
    fit = tf.square(0.5 * (broad[0] + broad[1]))
    claim = fit / (tf.reduce_sum(fit, axis=2, keepdims=True) + 0.02)  # against the other sources
    # The log of the ppm that 1 kg/h gives on the plume's axis.
    log_dilution = (weather[senses.LOG_PPM_PER_KG] - 8.19 - log_speed) - log_section
    always = tf.zeros_like(misses[0])
    near = 0.5 * log_section - 2 + always
    pair_features = [
        *narrow,
        *broad,
        claim,
        4 * broad[0] * (to_east * headings[0][1] - to_north * headings[0][0]),  # a vane's bias
        0.4 * tf.math.log(fit + 0.001) + 1.5,
        trust * tf.tanh((misses[2] - misses[0]) * tf.math.rsqrt((misses[2] + blur) * 4 * sway)),
        near,
        up / tf.sqrt(tf.square(up) + tf.square(tall)) + always,
        gas * (broad[0] + broad[1] - trust),
    ]

    in_plume = 0.5 * (narrow[0] + narrow[1])
    reach = working * (in_plume + 0.1 * tf.square(broad[1]) + 0.1 * (1 - trust) + 1e-4)
    on_axis = tf.exp(log_dilution - 0.15 * overhead)
    expected = reach * on_axis
    lit = gas * reach
    weight = _total(lit)
    sure = weight / (weight + 0.05)
    log_rate = tf.math.log(_total(lit * tf.nn.relu(excess)) + 1e-9) - tf.math.log(
        _total(lit * expected) + 1e-12
    )
    # The same, were each detector on the plume's axis: a biased vane does not inflate this one.
    aligned = gas * (fit + 0.01)
    least_rate = tf.math.log(_total(aligned * tf.nn.relu(excess)) + 1e-9) - tf.math.log(
        _total(aligned * on_axis) + 1e-12
    )
    exposure = tf.reduce_max(working * in_plume, axis=1, keepdims=True)
    source_features = [
        exposure,
        sure,
        sure * log_rate / _RATE_SCALE,
        tf.minimum(seen, 1.0) * least_rate / _RATE_SCALE,
        tf.math.log(_total(expected / noise) + 1e-6) / _RATE_SCALE,
        tf.math.log(_total(expected) + 1e-6) / _RATE_SCALE,
        _total(gas * strength * broad[1]) / (_total(gas * strength) + 0.1),
        tf.math.log(1 + seen) + tf.zeros_like(sure),
    ]
    groups = air_features, detector_features, pair_features, source_features
    return Features._make([*(tf.concat(group, axis=0) for group in groups), working, exposure])


def _heading(east: Tensor, north: Tensor) -> tuple[Tensor, Tensor, tuple[Tensor, Tensor]]:
    """Speed, trust in the direction, and the direction, which is nothing in a calm."""
    speed = tf.sqrt(tf.square(east) + tf.square(north) + 1e-8)
    trust = tf.minimum(tf.nn.relu(speed / senses.CALM_M_S - 1), 1.0)
    scale = tf.minimum(10 * trust, 1.0) / speed
    return speed, trust, (east * scale, north * scale)


def _compress(sigmas: Tensor) -> Tensor:
    return 0.4 * tf.math.log(1 + 0.5 * sigmas)


def _is_gas(sigmas: Tensor) -> Tensor:
    power = tf.square(tf.square(tf.minimum(sigmas / background.GAS_SIGMAS, 30.0)))
    return power / (1 + power)


def _total(by_detector: Tensor) -> Tensor:
    return tf.reduce_sum(by_detector, axis=1, keepdims=True)
