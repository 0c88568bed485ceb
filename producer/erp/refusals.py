"""Sorts the ERP's error codes by what we do next: wait, ask for less, or tell the user what to mend."""

import re
from dataclasses import dataclass

from core.errors import Failure, Unavailable

_CREDENTIALS = "Check WDTSYNC_ERP_SID, WDTSYNC_ERP_APP_KEY and WDTSYNC_ERP_APP_SECRET"
# The direct gateway's codes for a bad signature and a stale timestamp are not documented.
_GENERAL_REMEDY = f"{_CREDENTIALS}, this machine's clock, and that the account may call this endpoint."

_ERP_BUSY = {"1013", "1020", "1030", "1040", "1200", "1610"}
_ERP_REMEDIES = {
    "1007": "Check WDTSYNC_ERP_SID, that WDTSYNC_ERP_APP_KEY is enabled, and any codes in WDTSYNC_TRADES_SHOP_NO.",
    "1060": "Top up the account's prepaid API balance.",
    "2090": "Have the key in WDTSYNC_ERP_APP_KEY enabled.",
    "2310": "Check the codes in WDTSYNC_TRADES_SHOP_NO: one is unknown or disabled.",
}
_QIMEN_REMEDIES = {
    code: remedy
    for codes, remedy in {
        "11 12": "Have the Taobao application granted this method, and allow-list this machine's IP address.",
        "21 22": "Check WDTSYNC_ERP_URL, and the stream's ENDPOINT setting if you set one.",
        "24 25": "Check WDTSYNC_ERP_APP_SECRET: on Qimen it is the Taobao application's secret.",
        "28 29": "Check WDTSYNC_ERP_APP_KEY and WDTSYNC_ERP_TARGET_APP_KEY.",
        "30 31": "Set this machine's clock: it is more than 10 minutes off.",
    }.items()
    for code in codes.split()
}


class RateLimited(Unavailable):
    def __init__(self, message: str, seconds: float = 0) -> None:
        super().__init__(f"{message} If this lasts, lower WDTSYNC_ERP_CALLS_PER_MINUTE.")
        self.seconds = seconds


class QueryFailed(Unavailable):
    """The ERP took the question and failed on it. It may be busy, or one order may be the cause."""


class Uncounted(QueryFailed):
    """The ERP gives no count for a window that has more than one reply can show to be all."""


class MaybeOutage(Unavailable):
    """The ERP itself gave no answer. That is seldom about the question, though a worker can crash on one order."""


class TooEarly(Unavailable):
    """By the ERP's clock, the window is not yet past."""


class MaybeRefused(Unavailable):
    """The reply looks like a refusal. It is worth asking again, and counts as one if it stays the same."""


class Refused(Failure):
    """The ERP refuses for a reason that only a person can mend: credentials, a right, an allow-list or a balance."""

    stream = ""  # that was asked for
    code = ""
    said = ""  # the ERP's words, without our remedy


class UnknownCode(Refused):
    """The ERP refuses with a code that we do not know. The cause may be the credentials, endpoint or one order."""


class NotFound(Refused):
    """The ERP knows no such number. For a look-up, that is an answer with no document."""


class UnknownParameter(NotFound):
    """The ERP does not take a parameter. A look-up that was never confirmed has then simply found nothing."""


class AccountRefused(Refused):
    """The ERP refuses the whole account, so no stream can be read."""


class BadCredentials(AccountRefused):
    pass


class WindowTooLong(Refused):
    pass


class PageTooLarge(Refused):
    pass


@dataclass(frozen=True)
class Refusal:
    """An error in a reply's body. `qimen_code` is the gateway's own, and `code` the one behind it."""

    text: str
    code: str = ""
    qimen_code: str = ""

    def to_failure(self, endpoint: str, hint: str = "") -> Failure:
        """Returns the exception for this error. `hint` is a likely cause, shown when the code does not name one."""
        codes = "/".join(code for code in (self.qimen_code, self.code) if code)
        said = f"The ERP refused {endpoint} with code {codes}: {self.text}."
        if self.qimen_code in ("4", "5", "6", "7", "8") or self.code == "1012":
            ban = re.search(r"(\d{1,5})\s*(?:more\s+)?(?:second|秒)", self.text)
            return RateLimited(said, int(ban[1]) if ban else 0)
        if self.code in ("2180", "2104"):
            return WindowTooLong(f"{said} Even the shortest window was refused; ask the ERP's support.")
        if self.code == "2150":
            return TooEarly(said)
        if self.code == "2220":
            return PageTooLarge(f"{said} Lower the stream's PAGE_SIZE setting.")
        if self.code in _ERP_BUSY or self.code.startswith("isp.") or codes in ("10", "15") or self.qimen_code == "10":
            return QueryFailed(f"{said} {hint}".strip())
        remedy = _QIMEN_REMEDIES.get(self.qimen_code) or _ERP_REMEDIES.get(self.code)
        refused = self._kind(is_known=bool(remedy))(f"{said} {remedy or f'{hint} {_GENERAL_REMEDY}'.strip()}")
        refused.code, refused.said = codes, said
        return refused

    def _kind(self, *, is_known: bool) -> type[Refused]:
        if self.qimen_code in ("24", "25", "28", "29") or self.code == "2090":
            return BadCredentials
        if self.qimen_code in ("30", "31") or self.code == "1060":
            return AccountRefused
        return Refused if is_known else UnknownCode
