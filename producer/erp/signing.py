"""Computes a request's signature, for each gateway of each edition."""

import hashlib
import hmac
import json
from collections.abc import Mapping
from typing import Any


def sign_direct(parameters: Mapping[str, str], secret: str) -> str:
    # Lengths count characters, not bytes, as the vendor's PHP client does.
    text = ";".join(f"{len(name):02}-{name}:{len(value):04}-{value}" for name, value in sorted(parameters.items()))
    return hashlib.md5((text + secret).encode()).hexdigest()


def sign_qimen(parameters: Mapping[str, str], secret: str) -> str:
    text = "".join(name + value for name, value in sorted(parameters.items()) if value)
    if parameters["sign_method"] == "md5":
        return hashlib.md5((secret + text + secret).encode()).hexdigest().upper()
    algorithm = {"hmac": "md5", "hmac-sha256": "sha256"}[parameters["sign_method"]]
    return hmac.new(secret.encode(), text.encode(), algorithm).hexdigest().upper()


def sign_flagship(parameters: Mapping[str, Any], secret: str) -> str:
    """Signs for Flagship's direct gateway, where the exact text that is sent counts as the parameter `body`."""
    return hashlib.md5((secret + _flattened(parameters) + secret).encode()).hexdigest()


def sign_flagship_in_qimen(parameters: Mapping[str, str], secret: str) -> str:
    """Returns the inner signature, which the ERP checks once Qimen has checked the outer one."""
    signed = {name: parameters[name] for name in ("datetime", "method", "wdt_appkey", "wdt_salt")}
    return sign_flagship(signed | {name: json.loads(parameters[name]) for name in ("pager", "params")}, secret)


def _flattened(value: Any) -> str:
    if isinstance(value, Mapping):
        return "".join(name + _flattened(item) for name, item in sorted(value.items()) if item is not None)
    if isinstance(value, list):
        return "".join(map(_flattened, value))
    return value if isinstance(value, str) else json.dumps(value)
