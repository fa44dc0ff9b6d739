from contextlib import suppress

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from torchmep import InputError
from torchmep.core.storage import read_record, write_record


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, size in {"storage._LARGE": 0, "large_records._PACKED": 4, "scratch._PIECE": 10}.items():
            patch.setattr(f"torchmep.core.{name}", size)
        yield tmp_path_factory.mktemp("large") / "state"


@given(st.lists(st.sampled_from([0.1, 0.1, 3.0, -1e30, torch.inf, torch.nan]), min_size=3, max_size=60))
def test_packing_loses_nothing(file, numbers):
    matrix = torch.tensor(numbers[: len(numbers) // 3 * 3]).view(-1, 3)
    record = {"a": matrix, "again": matrix, "b": [matrix.double().T, torch.arange(3)], "none": matrix[:0]}
    write_record(file, "checkpoint", record)
    torch.testing.assert_close(read_record(file)[1], record, rtol=0, atol=0, equal_nan=True)


@given(st.floats(0, 1, exclude_max=True), st.sampled_from(b'019"[,.\xff'))
def test_a_changed_byte_is_read_or_refused(file, place, byte):
    write_record(file, "checkpoint", {"a": torch.eye(5)})
    content = bytearray(file.read_bytes())
    content[int(place * len(content))] = byte
    file.write_bytes(content)
    with suppress(InputError):
        assert isinstance(read_record(file)[1], dict)
