"""Which servers count as a supported MySQL."""

from core.mysql.database import is_supported


def test_servers_that_only_speak_mysqls_protocol_are_refused():
    versions = ["8.0.33", "8.4.2-log", "9.1.0", "5.7.44-log", "10.11.6-MariaDB-0+deb12u1", "8.0.11-TiDB-v7.5.0"]
    assert [*filter(is_supported, versions)] == versions[:3]
