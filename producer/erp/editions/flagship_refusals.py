"""Sorts Flagship's errors by what we do next. Status 100 can mean "slow down" or "never", so its text decides."""

from core.errors import Failure
from producer.erp.refusals import (
    AccountRefused,
    BadCredentials,
    MaybeOutage,
    NotFound,
    QueryFailed,
    RateLimited,
    Refusal,
    Refused,
    UnknownCode,
    UnknownParameter,
    WindowTooLong,
)

_CREDENTIALS = (
    "Check WDTSYNC_ERP_SID, and the key and secret:salt that the ERP issued: WDTSYNC_ERP_APP_KEY and "
    "WDTSYNC_ERP_APP_SECRET, or on Qimen WDTSYNC_ERP_DIRECT_APP_KEY and WDTSYNC_ERP_DIRECT_APP_SECRET."
)
_REPORT = "wdtsync may have asked wrongly. Please report it, with what `wdtsync doctor --probe` prints."
_PASSED_ON = ("", "15")  # Qimen's codes when the error is the ERP's own

Meaning = tuple[type[Failure], str]  # with the remedy

_BY_TEXT: dict[tuple[str, ...], Meaning] = {
    ("超过每分钟最大调用频率限制", "超过每分钟最大并发次数限制"): (RateLimited, ""),
    ("invalid http status 5",): (MaybeOutage, ""),
    ("查询时间过宽", "查询条件太过宽"): (WindowTooLong, "Even the shortest window was refused; ask the ERP's support."),
    ("必须包含起止时间", "Unparseable date", "仅支持分页查询"): (Refused, _REPORT),
    ("权限不足", "无仓库访问权限"): (Refused, "Have the key granted this method, and every shop and warehouse."),
    ("The API used internal only",): (Refused, "It is served only through Qimen: set the stream's GATEWAY to qimen."),
    ("未找到符合条件的订单", "单据不存在"): (NotFound, ""),
    ("仓库不存在",): (Refused, "Check the warehouse's code."),
    ("验证失败", "app auth fail"): (BadCredentials, _CREDENTIALS),
}
_BY_STATUS: dict[str, Meaning] = {
    "1": (UnknownCode, _CREDENTIALS),
    "2": (
        UnknownParameter,
        "The ERP does not know that parameter. If it is a filter that you set, take the filter out.",
    ),
    "3": (AccountRefused, "The key asks for a one-time password. Have that turned off for it."),
    "6": (AccountRefused, "Add this machine's IP address to the key's allow-list."),
    "7": (AccountRefused, "Set this machine's clock: it is more than 2 minutes off."),
    "8": (AccountRefused, _REPORT),
    **dict.fromkeys(("4", "5", "99"), (QueryFailed, "")),
}


class FlagshipRefusal(Refusal):
    def to_failure(self, endpoint: str, hint: str = "") -> Failure:
        by_text = next((meaning for texts, meaning in _BY_TEXT.items() if any(one in self.text for one in texts)), None)
        by_status = _BY_STATUS.get(self.code)
        if self.qimen_code not in _PASSED_ON or (self.qimen_code and not (by_text or self.code.isdecimal())):
            return super().to_failure(endpoint, hint)
        kind, remedy = by_text or by_status or (UnknownCode, "")
        said = f"The ERP refused {endpoint} with status {self.code}: {self.text}."
        is_about_the_query = issubclass(kind, Refused | QueryFailed) and not issubclass(kind, AccountRefused)
        failure = kind(" ".join(filter(None, [said, hint if is_about_the_query else "", remedy])))
        if isinstance(failure, Refused):
            failure.code, failure.said = f"{self.code} {self.text}", said
        return failure
