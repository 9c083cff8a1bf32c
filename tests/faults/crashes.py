"""The daemon is killed, the broker restarted and the link cut, all while gas is leaking."""

import random
import signal
import time
from contextlib import nullcontext

from tests.faults.audit import audit
from tests.faults.rig import Rig
from tests.faults.yard import CYCLE, QUIET, Yard
from tests.support.broker import wait_until

PER_LEAK = 5  # faults
FRAME_S = 0.004  # real time


def kills(folder, count, seed=0):
    return _trial(folder, [_kill] * count, seed)


def outages(folder, count, seed=0):
    """Restarts of the broker and cuts of the link, by turns."""
    return _trial(folder, [(_restart_broker, _cut_link)[n % 2] for n in range(count)], seed)


def _trial(folder, faults, seed):
    chance = random.Random(seed)
    yard = Yard(-(-len(faults) // PER_LEAK), seed)
    # From just before each leak starts until after it ends, while its alarm has yet to clear.
    moments = sorted(
        n // PER_LEAK * CYCLE + chance.randrange(QUIET - 2, CYCLE + 10) for n in range(len(faults))
    )
    with Rig(folder, yard) as rig:
        rig.start()
        for moment, fault in zip(moments, faults, strict=True):
            frames = max(moment - rig.sent, 1)
            rig.stream(frames, frames * FRAME_S)
            fault(rig, chance)
        rig.finish()
        assert "Internal error" not in rig.daemon.log
        return audit(rig)


def _kill(rig, chance):
    """Mostly at work; now and then while it starts, or as it takes up the backlog."""
    time.sleep(chance.uniform(0, FRAME_S))
    is_cut_short = chance.random() < 0.15
    with nullcontext() if is_cut_short else rig.reconnecting():
        rig.restart(signal.SIGKILL)
        rig.send(chance.randrange(5))
    time.sleep(chance.uniform(0, 0.8) * is_cut_short)


def _restart_broker(rig, _):
    with rig.reconnecting():
        rig.broker.stop()
        rig.broker.start()
    wait_until(rig.sensors.paho.is_connected)


def _cut_link(rig, chance):
    """First it loses what it carries, so that each side believes that it has sent more."""
    rig.link.lose(*chance.choice([["up"], ["down"], ["up", "down"]]))
    frames = chance.randrange(1, 15)
    rig.stream(frames, frames * FRAME_S)
    with rig.offline():
        rig.send(chance.randrange(5))
