"""Mocks of the three chat robots and of a plain webhook, from what each service documents. None real was called."""

import base64
import hashlib
import hmac
import json
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from sandbox.ports import HOST

TOKEN, SECRET = "token-3f9a", "SEC+secret/密"
NAMES = ("dingtalk", "wecom", "feishu", "webhook")
TOO_MANY = {
    "dingtalk": {"errcode": 130101, "errmsg": "send too fast, exceed 20 times per minute"},
    "wecom": {"errcode": 45009, "errmsg": "api freq out of limit"},
    "feishu": {"code": 11232, "msg": "frequency limited"},
}


def _is_signed(sign, key, text, seconds):
    right = base64.b64encode(hmac.new(key.encode(), text.encode(), hashlib.sha256).digest()).decode()
    return sign == right and abs(seconds - time.time()) < 3600


class Robots(ThreadingHTTPServer):
    def __init__(self):
        super().__init__((HOST, 0), _Handler)
        self.heard, self.tries, self.busy = defaultdict(list), defaultdict(int), set()
        base = f"http://{HOST}:{self.server_port}"
        self.settings = {
            "ALERT_DINGTALK_URL": f"{base}/dingtalk/robot/send?access_token={TOKEN}",
            "ALERT_DINGTALK_SECRET": SECRET,
            "ALERT_WECOM_URL": f"{base}/wecom/cgi-bin/webhook/send?key={TOKEN}",
            "ALERT_FEISHU_URL": f"{base}/feishu/open-apis/bot/v2/hook/{TOKEN}",
            "ALERT_FEISHU_SECRET": SECRET,
            "ALERT_WEBHOOK_URL": f"{base}/webhook/{TOKEN}",
        }
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def dingtalk(self, query, body):
        stamp = query.get("timestamp", "0")
        if query["access_token"] != TOKEN:
            return {"errcode": 300001, "errmsg": "token is not exist"}
        if not _is_signed(query.get("sign"), SECRET, f"{stamp}\n{SECRET}", int(stamp) / 1000):
            return {"errcode": 310000, "errmsg": "sign not match"}
        assert (body.keys(), body["msgtype"]) == ({"msgtype", "text"}, "text")
        self.heard["dingtalk"].append(body["text"]["content"])
        return {"errcode": 0, "errmsg": "ok"}

    def wecom(self, query, body):
        if query["key"] != TOKEN:
            return {"errcode": 93000, "errmsg": "invalid webhook url"}
        if len(body["text"]["content"].encode()) > 2048:
            return {"errcode": 40058, "errmsg": "text.content exceed max length 2048"}
        assert (body["text"].keys(), body["msgtype"]) == ({"content"}, "text")
        self.heard["wecom"].append(body["text"]["content"])
        return {"errcode": 0, "errmsg": "ok"}

    def feishu(self, _, body):
        stamp = body.get("timestamp", "0")
        if not _is_signed(body.get("sign"), f"{stamp}\n{SECRET}", "", int(stamp)):
            return {"code": 19021, "msg": "sign match fail or timestamp is not within one hour from current time"}
        assert body["msg_type"] == "text"
        self.heard["feishu"].append(body["content"]["text"])
        return {"code": 0, "msg": "success", "data": {}}

    def webhook(self, _, body):
        self.heard["webhook"].append(body)
        return "thanks"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        robots, url = self.server, urlsplit(self.path)
        name = url.path.split("/")[1]
        assert self.headers["Content-Type"] == "application/json"
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        robots.tries[name] += 1
        reply = TOO_MANY.get(name) if name in robots.busy else getattr(robots, name)(dict(parse_qsl(url.query)), body)
        self.send_response(200 if reply else 503)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass
