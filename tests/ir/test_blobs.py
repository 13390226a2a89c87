import pytest

from hoistery.errors import InputError
from hoistery.ir.lexical import without_blobs
from hoistery.ir.reading import read

BLOB = f'"0x{"00" * 4096}"'
CONSTANT = f"%c = arith.constant dense<{BLOB}> : tensor<4096xi8>\n"


def test_only_long_hex_strings_are_emptied():
    assert without_blobs(f'a {BLOB} "0x00" {BLOB}'.encode()) == b'a "" "0x00" ""'


@pytest.mark.parametrize("fault", ['"acme.op"() : () -> ()', "[" * 1001])
def test_a_fault_after_a_blob_is_found_in_its_place(fault):
    with pytest.raises(InputError) as caught:
        read(CONSTANT + fault, "f")
    assert caught.value.position.line == 2
