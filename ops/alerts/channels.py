"""Sends an alert to a chat service's robot or to a plain webhook.

The Apprise library is not used, because it cannot sign for Feishu and its hosts are fixed.
"""

import base64
import hmac
import time
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import requests
from pydantic import SecretStr

from core.errors import Failure, SettingsError
from core.settings.sections import AlertSettings
from core.settings.sources import variable
from ops.alerts.message import Message

_TIMEOUT = 10
_LONGEST_QUOTE = 200


class NotSent(Failure):
    def __init__(self, text: str, wait: float = 0) -> None:
        super().__init__(text)
        self.wait = wait  # seconds that the service refuses us for


class Channel(ABC):
    name: ClassVar[str]
    gap: ClassVar[float] = 4  # seconds between messages; DingTalk and WeCom take 20 a minute
    waits: ClassVar[dict[int, int]] = {}  # seconds, by the code for "too many"

    def __init__(self, url: SecretStr, secret: SecretStr | None = None) -> None:
        self._url, self._secret = url.get_secret_value(), secret.get_secret_value() if secret else None

    @abstractmethod
    def _request(self, message: Message) -> tuple[dict[str, str], dict[str, Any]]:
        """Returns the parameters to add to the URL, and the body."""

    def send(self, message: Message) -> None:
        query, body = self._request(message)
        where = variable("alert", self.name, "url")
        try:
            reply = requests.post(self._url, params=query, json=body, timeout=_TIMEOUT, allow_redirects=False)
        except requests.RequestException as error:  # its text holds the address, which is a secret
            raise NotSent(f"{where} did not answer ({type(error).__name__}).") from None
        if reply.status_code // 100 != 2:
            raise NotSent(f"{where} answered HTTP {reply.status_code}.", 60 if reply.status_code == 429 else 0)
        self._check(reply, where)

    def _check(self, reply: requests.Response, where: str) -> None:
        """Raises `NotSent` if the robot refused the message. Robots do that with HTTP 200."""
        try:
            said = reply.json()
            code = int(said["errcode"] if "errcode" in said else said["code"])
        except (ValueError, TypeError, KeyError):
            raise NotSent(f"{where} did not answer as a robot of {self.name} does. Check the URL.") from None
        if code:
            text = str(said.get("errmsg") or said.get("msg"))[:_LONGEST_QUOTE]
            raise NotSent(f"{where} refused the message with code {code}: {text}", self.waits.get(code, 0))


class DingTalk(Channel):
    name = "dingtalk"
    waits: ClassVar = {130101: 600, 410100: 600}

    def _request(self, message: Message) -> tuple[dict[str, str], dict[str, Any]]:
        now = str(int(time.time() * 1000))
        signed = {"timestamp": now, "sign": _signature(self._secret, f"{now}\n{self._secret}")} if self._secret else {}
        return signed, {"msgtype": "text", "text": {"content": message.text}}


class WeCom(Channel):
    name = "wecom"
    waits: ClassVar = {45009: 60}

    def _request(self, message: Message) -> tuple[dict[str, str], dict[str, Any]]:
        return {}, {"msgtype": "text", "text": {"content": message.text}}


class Feishu(Channel):
    name = "feishu"
    gap = 1  # it takes 100 a minute
    waits: ClassVar = {11232: 60}

    def _request(self, message: Message) -> tuple[dict[str, str], dict[str, Any]]:
        now = str(int(time.time()))
        signed = {"timestamp": now, "sign": _signature(f"{now}\n{self._secret}", "")} if self._secret else {}
        return {}, signed | {"msg_type": "text", "content": {"text": message.text}}


class Webhook(Channel):
    name = "webhook"
    gap = 0

    def _request(self, message: Message) -> tuple[dict[str, str], dict[str, Any]]:
        return {}, message.as_json()

    def _check(self, reply: requests.Response, where: str) -> None:
        """Does nothing, because a webhook's HTTP status is its whole answer."""


def channels(settings: AlertSettings) -> list[Channel]:
    given = [
        (DingTalk, settings.dingtalk_url, settings.dingtalk_secret),
        (WeCom, settings.wecom_url, None),
        (Feishu, settings.feishu_url, settings.feishu_secret),
        (Webhook, settings.webhook_url, None),
    ]
    if not (found := [kind(url, secret) for kind, url, secret in given if url]):
        names = ", ".join(variable("alert", kind.name, "url") for kind, *_ in given)
        raise SettingsError(f"There is nowhere to send alerts. Set one of {names}.")
    return found


def _signature(key: str, text: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), "sha256")).decode()
