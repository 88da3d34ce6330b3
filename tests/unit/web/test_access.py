import pytest

from mux.errors import BadInput
from mux.web.responses import Refused
from mux.web.server import Options


def test_another_address_needs_tls_or_a_waiver():
    """Only the settings are judged here: nothing listens."""
    for host in ("0.0.0.0", "::", "192.0.2.1"):
        with pytest.raises(BadInput, match="without TLS"):
            Options(host).access()
        assert Options(host, insecure=True).access().exposed
        assert Options(host, cert="cert.pem").access().exposed
    for host in ("127.0.0.1", "localhost", "::1", "[::1]"):
        assert not Options(host).access().exposed
    with pytest.raises(BadInput, match="not an IP address"):
        Options("box.invalid", insecure=True).access()
    named = Options("192.0.2.1", insecure=True, allowed=["Box.invalid"])
    assert named.url(80) == "http://box.invalid:80"
    for host in ("box.invalid:80", "192.0.2.1"):
        named.access().check_host(host)
    with pytest.raises(Refused):
        named.access().check_host("other.invalid")
