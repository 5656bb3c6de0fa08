import hashlib
from base64 import b64encode

from botocore.httpchecksum import AwsChunkedWrapper, Sha256Checksum
from botocore.utils import determine_content_length
from hypothesis import given
from hypothesis import strategies as st

from tfstate_guard.backend.spliced import spliced

pieces = st.lists(st.builds(bytes.__mul__, st.binary(max_size=9), st.sampled_from([1, 3000])), max_size=4)


@given(pieces, st.integers(0, 30_000), st.integers(0, 30_000))
def test_it_reads_as_the_joined_bytes_do(pieces, start, size):
    body, whole = spliced(pieces), b"".join(pieces)
    assert determine_content_length(body) == len(whole)
    assert body.read() == whole
    body.seek(start)
    assert body.read(size) == whole[start : start + size]


@given(pieces)
def test_over_https_botocore_sends_it_whole_again_on_a_retry(pieces):
    """Only there does it send chunks with a checksum at the end, so moto never sees this."""
    whole, wrapper = b"".join(pieces), AwsChunkedWrapper(spliced(pieces), Sha256Checksum, "sum")
    wrapper.read(100)
    wrapper.seek(0)
    chunk = b"%x\r\n%s\r\n" % (len(whole), whole) if whole else b""
    assert wrapper.read() == b"%s0\r\nsum:%s\r\n\r\n" % (chunk, b64encode(hashlib.sha256(whole).digest()))
