"""A running `wdtsync console`, under a MySQL user who may only SELECT."""

import html
import re

import requests

from sandbox.ports import HOST, free_port
from tests.support.pipeline import wait_for_log, wait_until

PASSWORD = "correct horse 电池"


def viewer_url(pipeline):
    mysql = pipeline.mysql
    pipeline.rows(f"CREATE USER IF NOT EXISTS viewer IDENTIFIED BY '{mysql.password}'")
    pipeline.rows(f"GRANT SELECT ON {pipeline.name}.* TO viewer")
    return mysql.url(pipeline.name).replace(f"//{mysql.user}:", "//viewer:")


class Console:
    def __init__(self, pipeline, *flags, **settings):
        self.port, viewer = free_port(), {"MYSQL_URL": viewer_url(pipeline)}
        self.program = pipeline.start("wdtsync", "console", "--port", self.port, *flags, **viewer | settings)
        self.address, self.session = f"http://{HOST}:{self.port}", requests.Session()
        wait_for_log(self.program, "The console is ready")

    def get(self, path, headers=None, **query):
        return self.session.get(self.address + path, params=query, headers=headers, allow_redirects=False, timeout=60)

    def log_in(self, password=PASSWORD, headers=None, **query):
        form = {"password": password}
        return self.session.post(f"{self.address}/login", form, params=query, headers=headers, allow_redirects=False)

    def page(self, path, status=200, **query):
        """The HTML in English, once it is no longer being worked out."""
        [reply] = wait_until(lambda: [one for one in [self.get(path, lang="en", **query)] if one.status_code != 202])
        assert reply.status_code == status, reply.text + self.program.output
        return reply.text

    def text(self, path, status=200, **query):
        return text_of(self.page(path, status, **query))


def text_of(page):
    main = re.sub(r"(?s)<textarea.*</textarea>", "", page.partition("<main")[2].partition(">")[2])
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", re.sub(r"</?(a|b|code|span)\b[^>]*>", "", main))).split())
