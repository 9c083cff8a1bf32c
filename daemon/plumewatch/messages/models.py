"""What a gateway says of the models that it runs."""

from typing import Literal

from msgspec import Struct

from plumewatch.messages.base import DeliveryClass, Message

DEPLOY_TOPIC = "model/{name}/deploy"  # signed bundles, from upstream; not JSON


class UpdateOutcome(Struct, frozen=True, kw_only=True):
    id: str  # a digest of the signed message
    version: int | None  # null if it could not be trusted or read
    result: Literal["accepted", "refused", "rolled back"]
    reason: str = ""


class ModelStatus(Message, frozen=True, kw_only=True):
    """The model that an area or a surrogate runs, and what became of the last update."""

    TOPIC = "model/{name}/status"
    RETAINED = True
    DELIVERY = DeliveryClass.SAMPLE

    version: int
    origin: str | None  # names a surrogate's offline training
    highest: int  # an update needs a higher version than this
    accepts_updates: bool
    on_probation: bool = False  # it is still being compared with the model before it
    saved: bool = True  # false if the disk refused it, so that it will not survive a restart
    update: UpdateOutcome | None = None
