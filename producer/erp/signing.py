"""Computes a request's signature, for each of the two gateways."""

import hashlib
import hmac
from collections.abc import Mapping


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
