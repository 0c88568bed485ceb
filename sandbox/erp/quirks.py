"""Lists the ways in which real accounts may differ. Nobody has confirmed these, so each is a switch."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator


class Quirks(BaseModel):
    model_config = ConfigDict(extra="forbid", validate_assignment=True)

    # Paging. With `modified`, ties come in a new order on every call.
    sort: Literal["id", "id_descending", "modified", "modified_descending"] = "modified"
    trade_page_cap: int = 100
    transfer_page_cap: int = 30
    directory_page_cap: int = 30
    shops_counted: bool = True
    oversized_page: Literal["refused", "shortened"] = "refused"
    total_count: Literal["first_page", "every_page", "zero_on_last_page"] = "first_page"
    count_cap: int | None = None  # `total_count` stops here, and the rows do not
    end_time: Literal["inclusive", "exclusive"] = "inclusive"

    # What is refused.
    trade_window_seconds: int = 3600
    equal_bounds_refused: bool = True
    unfiltered_transfers_refused: bool = False
    directories_refused: bool = False
    transfers_refused: bool = False
    archive_refused: bool = False
    future_end_refused: bool = False
    calls_per_minute: int = 60
    rate_limit_per: Literal["account", "endpoint"] = "account"

    # The shape of replies.
    empty_list: Literal["absent", "null", "empty"] = "absent"
    empty_counted: bool = True
    result_under: str | None = None  # the count and the list are wrapped in an object of this name
    count_as_text: bool = False
    qimen_integers_as_numbers: bool = True
    qimen_errors: Literal["errorcode", "sub_code", "error_response"] = "sub_code"
    qimen_private_fields: Literal["absent", "empty", "starred", "ciphertext"] = "starred"
    transfer_line_ids: bool = True
    content_type: str = "text/html; charset=gbk"  # the body is UTF-8 regardless

    # The next so many calls.
    bare_replies: int = 0  # say "success" and nothing else
    redirects: int = 0

    # One order, by its number, that is not served as it should be.
    odd_order: str | None = None
    oddity: Literal[
        "busy", "unknown_code", "bad_escape", "oversized", "year_2099", "no_status", "no_lines", "lines_as_text"
    ] = "busy"

    # What is left out with no error.
    hidden_shops: tuple[str, ...] = ()  # their orders are in no window, count or look-up
    look_ups_find_nothing: bool = False
    never_sent: tuple[str, ...] = ()  # these numbers are counted and have a place in a page, which comes without them

    # Time.
    date_header: bool = True
    seconds_ahead: float = 0
    read_lag_seconds: float = 0  # an edit is seen this long after its `modified`

    # Orders' lives.
    split_lines_keep_rec_id: bool = True
    merged_away_order: Literal["cancelled", "vanishes"] = "cancelled"
    line_edit_moves_modified: bool = True
    archiving_moves_modified: bool = False

    @field_validator("hidden_shops", "never_sent", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return tuple(filter(None, value.split(","))) if isinstance(value, str) else value
