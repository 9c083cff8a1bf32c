"""Two counterflow heat exchangers in series, after the case of Palotai and colleagues.

    feed    -> [E1] -> FEED1E1OUT -> [E2] -> FEED1OUT
    PROD1OUT <- [E1] <- PROD1E1IN <- [E2] <- product

The paper gives the layout and the variables. The sizes and ranges are ours.
"""

from pathlib import Path

import numpy as np
from scipy.special import exprel

from plumewatch.core.surrogate.predictor import Array
from plumewatch.site.surrogates import Output, Surrogate
from plumewatch_export.surrogate.design import latin_hypercube

RANGES = {
    "FEED1_FLOW": (60_000.0, 140_000.0),  # kg/h
    "FEED1_TEMP": (20.0, 60.0),  # °C
    "PROD1_FLOW": (50_000.0, 120_000.0),
    "PROD1_TEMP": (180.0, 260.0),
    "E1_FOULING": (0.0, 2e-4),  # h °C m²/kJ
    "E2_FOULING": (0.0, 2e-4),
}
OUTPUTS = ("PROD1E1IN", "FEED1E1OUT", "FEED1OUT", "PROD1OUT")  # °C
FEED_HEAT, PRODUCT_HEAT = 2.1, 2.5  # kJ/(kg °C)
AREAS = (120.0, 90.0)  # m²
OFFLINE_POINTS, ONLINE_POINTS = 200, 730
NOISE = 0.05  # of a measured temperature, °C
_CLEAN_FILM = 4000.0  # kJ/(h m² °C), on either side at the reference flow
_REFERENCE_FLOW = 100_000.0

SURROGATE = Surrogate(
    name="exchangers",
    model=Path("exchangers.bundle"),
    period_s=86_400,
    inputs=tuple(RANGES),
    outputs=tuple(Output(tag=tag, tolerance=0.5) for tag in OUTPUTS),
)


def outlet_temperatures(inputs: Array) -> Array:
    """By effectiveness and NTU. Rows follow `RANGES`, and the result follows `OUTPUTS`."""
    feed_flow, feed_in, product_flow, product_in, *fouling = inputs.T
    feed, product = feed_flow * FEED_HEAT, product_flow * PRODUCT_HEAT
    least, most = np.minimum(feed, product), np.maximum(feed, product)
    films = sum((_REFERENCE_FLOW / flow) ** 0.8 for flow in (feed_flow, product_flow)) / _CLEAN_FILM
    first, second = (  # the duty for each degree between an exchanger's inlets
        least * _effectiveness(area / (films + resistance) / least, least / most)
        for area, resistance in zip(AREAS, fouling, strict=True)
    )
    # Each exchanger's inlet is the other's outlet, which makes two linear equations.
    heated, cooled = first / feed, second / product
    second_duty = second * (product_in - feed_in) * (1 - heated) / (1 - heated * cooled)
    product_between = product_in - second_duty / product
    first_duty = first * (product_between - feed_in)
    feed_between = feed_in + first_duty / feed
    feed_out = feed_between + second_duty / feed
    product_out = product_between - first_duty / product
    return np.column_stack([product_between, feed_between, feed_out, product_out])


def offline_rows(seed: int = 0) -> Array:
    """Inputs, then outputs, at the points of a Latin hypercube."""
    inputs = latin_hypercube(list(RANGES.values()), OFFLINE_POINTS, seed)
    return np.hstack([inputs, outlet_temperatures(inputs)])


def online_rows(seed: int = 0, fouling: float = 4.0, points: int = ONLINE_POINTS) -> Array:
    """Flows and temperatures drift and jitter, while E1 fouls to `fouling` times its range."""
    random = np.random.default_rng([seed, 1])
    progress = np.linspace(0, 1, points)[:, None]
    swings = np.sin(2 * np.pi * (progress * random.uniform(1, 4, 4) + random.random(4)))
    operation = (0.5 + 0.3 * swings + random.normal(0, 0.04, (points, 4))).clip(0, 1)
    deposits = 0.05 + (fouling * np.array([1.0, 0.75]) - 0.05) * progress ** np.array([1.0, 1.4])
    low, high = np.array(list(RANGES.values())).T
    inputs = low + np.hstack([operation, deposits]) * (high - low)
    measured = outlet_temperatures(inputs) + random.normal(0, NOISE, (points, len(OUTPUTS)))
    return np.hstack([inputs, measured])


def _effectiveness(ntu: Array, ratio: Array) -> Array:
    """The counterflow formula, written so that it holds at equal capacities too."""
    transfer = ntu * exprel(-ntu * (1 - ratio))
    effectiveness: Array = transfer / (1 + ratio * transfer)
    return effectiveness
