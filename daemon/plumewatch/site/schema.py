"""The site file as a whole."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, field

from plumewatch.site.areas import Area
from plumewatch.site.broker import Broker
from plumewatch.site.inputs import Input
from plumewatch.site.section import Name, Port, Positive, Section
from plumewatch.site.surrogates import Retraining, Surrogate
from plumewatch.site.tables import Tables

AlarmKind = Literal["leak", "high-high", "high", "blind", "fault", "accuracy", "inhibit", "gateway"]
Priority = Literal["critical", "high", "medium", "low"]


class Gateway(Section, frozen=True, kw_only=True):
    id: Name  # in every topic; each gateway on a broker needs its own
    state_dir: Path = field(default_factory=lambda: Path("state"))  # what survives a restart
    outbox_limit: Annotated[int, Meta(ge=10)] = 100_000  # messages; alarms are kept past it
    history_days: Positive = 400.0  # how long alarms and actions are kept
    journal_days: Positive = 7.0  # how long readings are kept, and late ones used
    journal_mb: Annotated[int, Meta(ge=1, le=1_000_000)] = 1000  # the oldest go sooner past this


class Alarms(Section, frozen=True, kw_only=True):
    latch: tuple[AlarmKind, ...] = ()  # these stay active until acknowledged
    priorities: dict[AlarmKind, Priority] = field(default_factory=dict)  # in place of the defaults
    mqtt_commands: bool = False  # take ack, shelve and inhibit from the broker too


class Http(Section, frozen=True, kw_only=True):
    port: Port  # of the status page, /metrics and /healthz
    host: str = "127.0.0.1"  # the address to listen on
    names: tuple[str, ...] = ()  # that browsers may use, besides addresses and the machine's own


class Site(Section, frozen=True, kw_only=True):
    gateway: Gateway
    broker: Broker
    inputs: tuple[Input, ...] = ()
    areas: Annotated[tuple[Area, ...], Meta(max_length=10_000)] = ()
    surrogates: Annotated[tuple[Surrogate, ...], Meta(max_length=1000)] = ()
    alarms: Alarms = Alarms()
    tables: Tables = Tables()
    retraining: Retraining = Retraining()
    http: Http | None = None

    @property
    def has_holds(self) -> bool:
        """Whether some input sends only changes, so that its values are held."""
        return any(each.holds for each in self.inputs)

    @property
    def topic_root(self) -> str:
        return f"plumewatch/{self.gateway.id}/"

    @property
    def tags(self) -> tuple[str, ...]:
        """Every tag that the site reads, once."""
        tags = [tag for area in self.areas for tag in area.tags]
        for surrogate in self.surrogates:
            tags += [*surrogate.measured_inputs, *(output.tag for output in surrogate.outputs)]
        return tuple(dict.fromkeys(tags))
