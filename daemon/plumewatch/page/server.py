"""What the daemon serves: the page, the views behind it, `/metrics` and `/healthz`."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from http import HTTPStatus
from typing import Annotated, Protocol, TypeVar

import msgspec
from msgspec import Meta, Struct

from plumewatch.core.plant import Plant, Results
from plumewatch.core.records import Result
from plumewatch.errors import UserError
from plumewatch.messages.status import Status
from plumewatch.page import views
from plumewatch.page.document import document
from plumewatch.page.drawing import find_drawing
from plumewatch.page.listener import Listener, Response, plain
from plumewatch.page.recorder import LIVE, Recorder, Redrawn, Stored
from plumewatch.site.schema import Http

PATIENCE_S = 4.0  # a working loop that takes longer counts as stuck
HISTORY_PAGE = 200
RECALLED = 500  # records, searched at the start for when the standing alarms were raised
WATCHES_A_CALL = 100

T = TypeVar("T")


class CallQueue(Protocol):
    def submit(self, call: Callable[[], T]) -> Future[T]: ...


class _Store(Protocol):
    def records(self, before: int | None, count: int) -> Sequence[Stored]: ...


class Watched(Protocol):
    """What the page needs of the daemon. All but `calls` is for the working loop's thread."""

    @property
    def calls(self) -> CallQueue: ...
    @property
    def plant(self) -> Plant: ...
    @property
    def store(self) -> _Store: ...
    def status(self) -> Status: ...


class _Query(Struct):
    name: str = ""
    span: Annotated[float, Meta(gt=0)] = float("inf")  # seconds of trend
    before: Annotated[int, Meta(ge=1, le=2**62)] | None = None  # a history record's number


class StatusPage:
    def __init__(self, http: Http, daemon: Watched) -> None:
        self._daemon = daemon
        self._recorder = Recorder(daemon.plant.site, LIVE)
        self._recorder.recall(daemon.plant.retained(), daemon.store.records(None, RECALLED))
        self._page = Response(
            document(), "text/html; charset=utf-8", policy="frame-ancestors 'none'"
        )
        self._listen(http)

    @property
    def problem(self) -> str | None:
        return self._listener.problem

    def record(self, results: Results) -> None:
        self._past().record(results)

    def redraw(self, name: str) -> Redrawn:
        return self._past().redraw(name)

    def restore(self, name: str, results: list[Result]) -> None:
        self._past().surrogates[name].restore(results)

    def reach_s(self, period_s: float) -> float:
        return LIVE.reach_s(period_s)

    def move(self, http: Http) -> None:
        """Keeps the trends."""
        self.close()
        self._listen(http)

    def close(self) -> None:
        self._listener.close()

    def _listen(self, http: Http) -> None:
        self._turn = asyncio.Lock()
        self._listener = Listener(http, self._answer)

    def _past(self) -> Recorder:
        if (site := self._daemon.plant.site) is not self._recorder.site:
            self._recorder.adopt(site)
        return self._recorder

    async def _answer(self, path: str, fields: dict[str, str]) -> Response:
        try:
            query = msgspec.convert(fields, _Query, strict=False)
            match path:
                case "/":
                    return self._page
                case "/healthz":
                    return await self._health()
                case "/metrics":
                    return await self._metrics()
                case "/drawing":
                    plant = await self._ask(partial(self._plant_with_area, query.name))
                    return Response(*find_drawing(plant.areas[query.name].area))
            view = await self._ask(partial(self._view, path, query))
            return Response(msgspec.json.encode(view), "application/json")
        except msgspec.ValidationError as error:
            return plain(HTTPStatus.BAD_REQUEST, str(error))
        except UserError as error:
            return plain(HTTPStatus.NOT_FOUND, str(error))
        except TimeoutError:
            return plain(HTTPStatus.SERVICE_UNAVAILABLE, "The working loop does not answer.")

    async def _ask(self, call: Callable[[], T]) -> T:
        """One call at a time, so that none pile up behind a stuck loop or delay a busy one."""
        turn = self._turn
        async with asyncio.timeout(PATIENCE_S):
            await turn.acquire()
            outcome = asyncio.wrap_future(self._daemon.calls.submit(call))
            outcome.add_done_callback(lambda _: turn.release())
            return await asyncio.shield(outcome)  # the loop expects no call to be cancelled

    def _view(self, path: str, query: _Query) -> object:
        plant, name = self._daemon.plant, query.name
        match path:
            case "/api/status":
                return self._daemon.status()
            case "/api/site":
                return views.site_view(plant, self._recorder)
            case "/api/history":
                return self._daemon.store.records(query.before, HISTORY_PAGE)
            case "/api/area" if name in plant.areas:
                return views.area_view(plant, name, self._past().areas[name], query.span)
            case "/api/surrogate" if name in plant.surrogates:
                return views.surrogate_view(plant, name, self._past().surrogates[name], query.span)
        raise UserError("There is nothing at this address.")

    def _plant_with_area(self, name: str) -> Plant:
        if name not in self._daemon.plant.areas:
            raise UserError("There is no such area.")
        return self._daemon.plant

    async def _health(self) -> Response:
        if problems := (await self._ask(self._daemon.status)).problems:
            return plain(HTTPStatus.SERVICE_UNAVAILABLE, "\n".join(problems))
        return plain(HTTPStatus.OK, "ok")

    async def _metrics(self) -> Response:
        from plumewatch.page import metrics  # its memory is spent only where Prometheus asks

        plant, status = await self._ask(lambda: (self._daemon.plant, self._daemon.status()))
        figures = await self._ask(partial(metrics.gateway_figures, plant, status))
        names = list(plant.watches)
        for start in range(0, len(names), WATCHES_A_CALL):
            some = names[start : start + WATCHES_A_CALL]
            figures += await self._ask(partial(metrics.watch_figures, plant, self._recorder, some))
        return Response(metrics.exposition(figures), metrics.MEDIA_TYPE)
