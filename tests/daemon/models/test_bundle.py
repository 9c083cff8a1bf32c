import io
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from plumewatch.models.bundle import MAX_UNPACKED_BYTES, Bundle, BundleError, Tensor
from plumewatch.models.files import BUILT_IN_LEAK_MODEL, read_bundle
from plumewatch.models.model import Model

BUNDLE = read_bundle(BUILT_IN_LEAK_MODEL)
PACKED = BUNDLE.pack()


def test_a_bundle_survives_packing():
    assert Bundle.unpack(PACKED) == BUNDLE


@given(st.integers(0, len(PACKED) - 1), st.integers(1, 255))
def test_damage_is_refused_or_changes_nothing(place, bits):
    with pytest.raises(BundleError):
        Bundle.unpack(PACKED[:place])
    damaged = bytearray(PACKED)
    damaged[place] ^= bits
    try:
        opened = Bundle.unpack(bytes(damaged))
    except BundleError:
        return
    assert opened == BUNDLE


def test_a_later_format_asks_for_an_upgrade():
    later = replace(BUNDLE, manifest=replace(BUNDLE.manifest, format=2))
    with pytest.raises(BundleError, match="format 2, not 1; upgrade"):
        Bundle.unpack(later.pack())


def test_a_bundle_that_unpacks_to_too_much_is_refused():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.onnx", bytes(MAX_UNPACKED_BYTES + 1))
    with pytest.raises(BundleError, match="unpacks to over"):
        Bundle.unpack(packed.getvalue())


def test_a_graph_must_give_its_known_outputs():
    check = BUNDLE.checks[0]
    shifted = {name: Tensor.of(t.array() + np.float32(1)) for name, t in check.outputs.items()}
    with pytest.raises(BundleError, match="does not give the known outputs"):
        Model(replace(BUNDLE, checks=(replace(check, outputs=shifted),)))
