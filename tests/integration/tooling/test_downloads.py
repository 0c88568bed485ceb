"""Downloads go to the mirror that the settings name."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from core.errors import Failure
from core.runtime.lifecycle import in_background
from sandbox.install import ensure_installed, ensure_jars, ensure_packages
from sandbox.ports import HOST


@pytest.mark.servers
@pytest.mark.parametrize("name", ["CONDA", "MAVEN"])
def test_a_failed_download_has_asked_the_mirror_and_names_its_setting(name, tmp_path, monkeypatch):
    asked, java = [], ensure_installed().prefix

    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    (tmp_path / "wdtsync").mkdir()
    (tmp_path / "wdtsync" / java.name).symlink_to(java)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    install = {"CONDA": lambda: ensure_packages("any", ["any"]), "MAVEN": lambda: ensure_jars("any", [("a", "b", "1")])}
    with ThreadingHTTPServer((HOST, 0), Empty) as mirror:
        in_background(mirror.serve_forever)
        monkeypatch.setenv(f"WDTSYNC_DOWNLOAD_{name}_URL", f"http://me:hush@{HOST}:{mirror.server_port}/ours/")
        with pytest.raises(Failure, match=f"Check the mirror in WDTSYNC_DOWNLOAD_{name}_URL") as failure:
            install[name]()
        mirror.shutdown()
    assert {path.split("/")[1] for path in asked} == {"ours"}
    assert "hush" not in str(failure.value)
