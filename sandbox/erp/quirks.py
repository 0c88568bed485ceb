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
    refund_page_cap: int = 40
    stockout_page_cap: int = 100
    stockin_page_cap: int = 50
    purchase_page_cap: int = 100
    product_page_cap: int = 100
    stock_page_cap: int = 100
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
    refused_streams: tuple[str, ...] = ()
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

    # Refunds.
    cancelled_refunds_hidden: bool = False  # unless `process_status` asks for them
    empty_exchange_list: Literal["absent", "null", "empty"] = "absent"
    refunds_negative: bool = False
    refunds_name_orders: bool = True  # otherwise only the platform's numbers link a refund to its order

    # Stock-outs.
    is_by_modified: Literal["honoured", "ignored"] = "honoured"
    is_by_modified_alone: Literal["shipped", "every_status", "ignored"] = "shipped"
    shipped_statuses: Literal["from_95", "95_and_110"] = "from_95"  # what comes back when no status is asked for
    unlisted_statuses: Literal["honoured", "refused", "empty"] = "honoured"  # as a filter
    unlisted_statuses_occur: bool = False
    status_lists: Literal["first_only", "honoured", "refused"] = "first_only"
    lines_per_bin: bool = True  # unless the query says `is_no_position=1`
    reapproval_keeps: Literal["stockout_id", "stockout_id_and_line_ids", "nothing"] = "stockout_id"
    cost_revision: Literal["moves_modified", "silent", "never"] = "moves_modified"

    # Stock-outs and stock-ins.
    warehouse_look_ups: bool = True  # otherwise a number in the query is ignored
    look_ups_keep_default_status: bool = False
    receipt_window: Literal["receipt", "purchase"] = "receipt"  # whose `modified` it selects on
    receipt_lines_have_ids: bool = True  # of their stock-in, purchase line and SKU

    # Goods and stock.
    old_goods: bool = False
    sku_edit: Literal["moves_product", "brings_product", "unseen"] = "moves_product"
    spec_list: Literal["whole", "changed"] = "whole"
    deleted_stock_rows: Literal["listed", "hidden"] = "listed"  # unless `is_deleted` says which
    stock_has_modified: bool = True

    # The Flagship edition. The switches above for the sort order, counts, empty lists and the clock apply to it too.
    flagship_times: Literal["as_documented", "datetime", "milliseconds"] = "as_documented"
    flagship_decimal_places: int = 4
    flagship_empty_fields: Literal["absent", "empty"] = "absent"
    flagship_no_count: Literal["absent", "zero"] = "zero"  # when it was not asked to count
    flagship_numbers: Literal["replace_the_window", "need_the_window", "unknown"] = "need_the_window"  # but orders'
    flagship_absent_number: Literal["refused", "empty"] = "refused"
    flagship_refuses_parallel_calls: bool = False
    flagship_qimen_counts: bool = True
    flagship_qimen_quotes_numbers: bool = True
    flagship_qimen_has_all_platforms: bool = True  # otherwise only those that the direct gateway leaves out
    flagship_empty_pages: int = 0  # the next so many calls succeed with no rows
    flagship_back_end_failures: int = 0  # likewise

    @field_validator("hidden_shops", "never_sent", "refused_streams", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return tuple(filter(None, value.split(","))) if isinstance(value, str) else value
