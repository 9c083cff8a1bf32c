"""The bundle format: a ZIP of `manifest.json`, `model.onnx` and `checks.json`."""

import io
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from plumewatch.errors import UserError
from plumewatch.models.leak_spec import LeakSpec
from plumewatch.models.surrogate_spec import SurrogateSpec
from plumewatch.models.windowed_spec import WindowedSpec

FORMAT = 1
OPSET = 17
IR_VERSION = 8
MAX_BYTES = 1_900_000  # leaves room for a signature under Mosquitto's packet cap
MAX_UNPACKED_BYTES = 32_000_000
_MEMBERS = ("manifest.json", "model.onnx", "checks.json")


class BundleError(UserError):
    pass


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    version: int  # of the model; an update must have a higher one
    spec: LeakSpec | WindowedSpec | SurrogateSpec
    scores: dict[str, float] = field(default_factory=dict)


class _Format(Struct):
    format: int


class Tensor(Struct, frozen=True):
    dtype: Literal["<f4", "<f8", "<i8"]
    shape: tuple[int, ...]
    data: bytes

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        dtype: Any = array.dtype.str
        return cls(dtype, array.shape, array.tobytes())

    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)


class Check(Struct, frozen=True):
    """Inputs, and the outputs that the training library gave for them."""

    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]

    @classmethod
    def of(cls, inputs: Mapping[str, NDArray[Any]], outputs: Mapping[str, NDArray[Any]]) -> Self:
        return cls(
            {name: Tensor.of(array) for name, array in inputs.items()},
            {name: Tensor.of(array) for name, array in outputs.items()},
        )


class Bundle(Struct, frozen=True):
    manifest: Manifest
    graph: bytes
    checks: tuple[Check, ...]

    def pack(self) -> bytes:
        """The same bundle always gives the same bytes: members carry no date."""
        contents = (
            msgspec.json.encode(self.manifest),
            self.graph,
            msgspec.json.encode(self.checks),
        )
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, content in zip(_MEMBERS, contents, strict=True):
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        _refuse_oversized(packed.tell())
        return packed.getvalue()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        _refuse_oversized(len(packed))
        try:
            with zipfile.ZipFile(io.BytesIO(packed)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                    raise BundleError(f"it unpacks to over {MAX_UNPACKED_BYTES:,} bytes")
                manifest, graph, checks = (archive.read(name) for name in _MEMBERS)
            found = msgspec.json.decode(manifest, type=_Format).format
            if found != FORMAT:
                raise BundleError(f"it has format {found}, not {FORMAT}; upgrade Plumewatch")
            return cls(
                msgspec.json.decode(manifest, type=Manifest),
                graph,
                msgspec.json.decode(checks, type=tuple[Check, ...]),
            )
        except _DAMAGE as error:
            raise BundleError(f"it is not a whole bundle ({error})") from error

    def write(self, path: Path) -> None:
        """A daemon that reads the file meanwhile sees the old bundle or the new one."""
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(path.name + ".draft")
        draft.write_bytes(self.pack())
        draft.replace(path)


_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    msgspec.DecodeError,
    EOFError,
    KeyError,
    OSError,
    RuntimeError,
    ValueError,
)


def _refuse_oversized(size: int) -> None:
    if size > MAX_BYTES:
        raise BundleError(f"it has {size:,} bytes, and the limit is {MAX_BYTES:,}")
