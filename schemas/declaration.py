"""Defines what a stream's declaration can say. The declarations are in `schemas/streams/` and `schemas/flagship/`."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from schemas.avro_files import Schema, has_schema, newest_schema

USUAL_LINE_KEY = "rec_id"
USUAL_LINE_COUNT = "goods_type_count"
EXTRA = "extra"
DELETED_AT = "deleted_at"
IS_ARCHIVED = "is_archived"

AvroField = dict[str, Any]
EditionName = Literal["enterprise", "flagship"]
OtherNumber = Literal["platform", "platform_refund", "tracking"]


@dataclass(frozen=True)
class Field:
    """One field of the ERP's record, which becomes one column."""

    name: str
    type: str  # int, bigint, decimal(19,4), datetime, varchar(255), mediumtext, or json for anything nested
    doc: str  # the column's comment
    _: KW_ONLY
    codes: str = ""  # the `field` in codes.tsv that has its labels
    private: bool = False  # it may hold personal data, so the privacy mode covers it
    staff: bool = False  # that data is about the merchant's own staff, so it stays when a buyer is forgotten
    # Set if only one of the two endpoints sends it whole. A version from the archive then keeps the stored value.
    only: Literal["current", "archive", None] = None

    @property
    def is_integer(self) -> bool:
        return self.type in ("int", "bigint")

    def as_avro(self, *, required: bool, null_text: bool = False) -> AvroField:
        """Returns its entry in a schema. Text is NULL when it is empty, unless `null_text` gives it a real null."""
        kind = "long" if self.is_integer else "string"
        if required:
            shape: AvroField = {"type": kind}
        elif self.is_integer or null_text:
            shape = {"type": ["null", kind], "default": None}
        else:
            shape = {"type": kind, "default": ""}
        marks = {name: value for name, value in (("codes", self.codes), ("private", self.private)) if value}
        return {"name": self.name, **shape, "sql": self.type, **marks, "doc": self.doc}


_EXTRA_FIELD = Field(EXTRA, "json", "未知字段和放不进本列类型的值，按收到的样子保存")


@dataclass(frozen=True)
class BusinessDate:
    """A query whose window selects by the time that a document is booked on. An edit does not move it elsewhere."""

    field: str
    parameters: Mapping[str, str]  # in place of those of the stream's passes
    min_status: int | None = None  # the query leaves out documents below it


@dataclass(frozen=True)
class MergeLog:
    """An unpaged query on the direct gateway that lists the documents which were merged into others."""

    endpoint: str
    reply_list: str
    _: KW_ONLY
    days: int  # for which the ERP keeps an entry
    merged_into: str  # the field with the number of the document that remains


@dataclass(frozen=True, eq=False)
class Lines:
    """A list of lines in a document, which becomes a table of its own."""

    name: str  # ends the table's name, and is the list's name in a message
    _: KW_ONLY
    sent_as: str = ""  # if the ERP has another name for it. A list inside an object is written "object.list".
    archive_names: Mapping[str, str] = field(default_factory=dict)  # for fields that the archive names otherwise
    title: str  # the table's comment
    fields: Sequence[Field]  # they include `key`, and the header's key
    key: str = USUAL_LINE_KEY  # a line that comes without it is numbered by its place in the list
    key_from: tuple[str, ...] = ()  # for lines with no id: `key` is then a hash of these fields
    fallback_key: tuple[str, ...] = ()  # for a line that comes without `key`: it is then a negative hash of these
    count: str = ""  # the header's field that is above 0 whenever the list has lines
    optional: bool = False  # the ERP leaves the list out when it is empty
    partial: bool = False  # the ERP may send only the lines that changed, so no stored line is ever deleted
    # The fields that name a line where it came from, the first one indexed. Two documents with one such line may
    # have been merged, so the audit looks the older one up.
    origin: Sequence[str] = ()
    indexes: Sequence[str] = ()
    from_header: Sequence[str] = ()  # more of the header's columns for the view, beside number, status and references
    follows: Mapping[str, "Stream"] = field(default_factory=dict)  # as for a header
    found_by: Mapping[str, OtherNumber] = field(default_factory=dict)  # likewise

    @cached_property
    def stored_fields(self) -> list[Field]:
        return [*self.fields, _EXTRA_FIELD]

    @cached_property
    def columns(self) -> dict[str, str]:
        """Maps each column's name to its SQL type."""
        return {one.name: one.type for one in self.stored_fields}


@dataclass(frozen=True, eq=False)
class Declaration:
    """What every stream has: an endpoint, a topic and a table."""

    name: str  # of the topic, the settings' section, and the stream in every report
    endpoints: Mapping[str, str]  # by gateway
    reply_list: str  # the key in a reply that holds the records
    page_size: int
    key: str
    table: str
    _: KW_ONLY
    edition: EditionName = "enterprise"
    title: str = ""  # the table's comment
    noun: str = ""  # one record, in English
    record: str = ""  # the name of the Avro record
    evidence: str = ""  # how well the endpoint's behaviour is known, and from where, for the reference page
    fields: Sequence[Field] = ()
    enabled: bool = False  # by default. A new stream is off, so that an upgrade spends no call unasked.

    def __post_init__(self) -> None:
        if not self.fields and has_schema(self.name):  # in version 0.1.0, only the schema listed the fields
            object.__setattr__(self, "fields", _fields_in(self.schema.source))

    @property
    def optional(self) -> bool:
        """Whether its tables and topic are made only once a user turns it on. Views need every list's table."""
        return isinstance(self, Stream) and not self.enabled

    @property
    def schema_name(self) -> str:
        return self.name if self.edition == "enterprise" else f"{self.edition}-{self.name}"

    @property
    def schema(self) -> Schema:
        return newest_schema(self.schema_name)

    @cached_property
    def stored_fields(self) -> list[Field]:
        return [*self.fields]

    @cached_property
    def header_fields(self) -> list[AvroField]:
        return [one.as_avro(required=one.name == self.key, null_text=True) for one in self.stored_fields]

    @cached_property
    def header_columns(self) -> dict[str, str]:
        """Maps each column's name to its SQL type."""
        return {one.name: one.type for one in self.stored_fields}


@dataclass(frozen=True, eq=False)
class Directory(Declaration):
    """A short list, such as the shops, that is read whole. Documents refer to its rows by `key`."""

    _: KW_ONLY
    label: str = "name"  # the field that views show beside a reference
    fixed_parameters: Mapping[str, str] = field(default_factory=dict)  # sent with every call
    disabled_filter: str = "is_disabled"  # asks for the enabled rows with 0, and the others with 1; empty if all come


@dataclass(frozen=True, eq=False)
class Stream(Declaration):
    """A stream of documents, which are read by windows of time. The code calls any such document an order."""

    archive_endpoints: Mapping[str, str] = field(default_factory=dict)
    fixed_parameters: Mapping[str, str] = field(default_factory=dict)  # sent with every call
    filters: tuple[str, ...] = ()  # parameters that a user may set to lists of codes
    longest_window: int = 30 * 86400  # seconds
    number: str = ""  # the field that people know a document by, and that the ERP can look one up by
    status: str = ""
    amount: str = ""  # what `verify` adds up
    line_list: str = ""  # is set to the name of the first of `lines`
    references: Mapping[str, Directory] = field(default_factory=dict)  # by header column
    _: KW_ONLY

    lines: Sequence[Lines] = ()
    time: str = "modified"  # the field that says when the document last changed
    # If no one field says that, `time` is filled with the latest of these. A line's field is written "list.field".
    time_from: tuple[str, ...] = ()
    key_from: tuple[str, ...] = ()  # for a document with no id: `key` is then a hash of these fields
    key_also_from: tuple[str, ...] = ()  # more fields for that hash, which the ERP may leave out
    indexes: Sequence[str] = ()  # such as "pay_time" or "shop_no, trade_time", beside those on number and time
    # The indexed fields that hold the number of an earlier document, each with its stream. `trace` follows them.
    follows: Mapping[str, "Stream"] = field(default_factory=dict)
    # The indexed fields that hold other numbers, such as those that a buyer gives, each with its kind.
    found_by: Mapping[str, OtherNumber] = field(default_factory=dict)
    # Fields with no index that hold platform numbers of the buyer's orders. A forgotten buyer is known by them too.
    platform_numbers: tuple[str, ...] = ()

    window: tuple[str, str] = ("start_time", "end_time")  # the parameters for a window's two ends
    # For a filter that has a second name, under which it takes several codes at once: that name, and how many.
    plural_filters: Mapping[str, tuple[str, int]] = field(default_factory=dict)
    # Parameters that can split a crowded second, each with the field that it selects by.
    split_by: Mapping[str, str] = field(default_factory=dict)
    window_is_on_time: bool = True  # False if the window may select by something other than `time`
    passes: Sequence[Mapping[str, str]] = ({},)  # the parameters of each query that it takes to see every document
    unconfirmed_passes: Sequence[Mapping[str, str]] = ()  # those of `passes` that are skipped if the ERP refuses them
    # Filters that are never sent and whose default is unknown, each with its values. `doctor --probe` tries them.
    unconfirmed_filters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    archive_window: tuple[str, str] | None = None  # if the archive's differ
    archive_passes: Sequence[Mapping[str, str]] | None = None  # likewise
    interval: float | None = None  # seconds between polls, if it need not be as fresh as the others
    audit_window: int = 86400  # seconds that the audit counts at once, if `longest_window` allows
    business_date: BusinessDate | None = None
    # False if a look-up by number may be ignored, or may miss some statuses. Only a person can then mark a deletion.
    look_up_is_confirmed: bool = True
    number_parameter: str = ""  # for a look-up, if it is not named after the field
    merge_log: MergeLog | None = None

    first_load: bool = False  # old documents are still in use, so the poller reads all of the past by itself
    snapshot: tuple[str, ...] = ()  # the fields to keep as they stood at each day's end
    history: bool = True  # whether every version is kept, or only the newest
    min_status: int | None = None  # by default, a document below it has no rows
    cancelled_status: int | None = None  # is kept all the same, or the document would go on looking approved

    number_prefix: str = ""  # how its numbers usually start
    omits_platforms: bool = False  # a gateway leaves out the documents of some platforms
    unfiltered_hint: str = ""  # advice for when the ERP refuses a query that has no filter

    def __post_init__(self) -> None:
        if not self.fields and self.line_list and has_schema(self.name):
            [items] = [one["type"]["items"] for one in self.schema.source["fields"] if one["name"] == self.line_list]
            object.__setattr__(self, "lines", [Lines(self.line_list, title="", fields=_fields_in(items))])
        if self.fields or self.lines:
            object.__setattr__(self, "line_list", self.lines[0].name if self.lines else "")
        super().__post_init__()

    @cached_property
    def stored_fields(self) -> list[Field]:
        return [*self.fields, _EXTRA_FIELD]

    @cached_property
    def header_fields(self) -> list[AvroField]:
        return [one.as_avro(required=one.name in (self.key, self.time)) for one in self.stored_fields]

    @cached_property
    def by_business_date(self) -> "Stream":
        """Returns the same stream, with windows that select by its business date."""
        if not self.business_date:
            raise ValueError(f"The ERP cannot select {self.name} by a business date.")
        return replace(self, passes=[self.business_date.parameters], archive_passes=None, window_is_on_time=False)

    @property
    def counted_by(self) -> BusinessDate | None:
        """Returns the business date, if only that says which window surely shows a stored document."""
        return None if self.window_is_on_time else self.business_date

    @property
    def has_thin_archive(self) -> bool:
        """Whether the archive sends fewer fields, so that a version says where it was read."""
        return IS_ARCHIVED in self.header_columns

    @property
    def snapshot_table(self) -> str:
        return f"{self.table}_snapshot"

    def fields_of(self, lines: Lines) -> list[AvroField]:
        return [one.as_avro(required=one.name in (self.key, lines.key)) for one in lines.stored_fields]

    def table_of(self, lines: Lines) -> str:
        return lines.name if lines.name.startswith(f"{self.table}_") else f"{self.table}_{lines.name}"

    # These three describe the first list of lines, for code that knows of only one.

    @property
    def line_table(self) -> str:
        return self.table_of(self.lines[0])

    @property
    def line_fields(self) -> list[AvroField]:
        return self.fields_of(self.lines[0])

    @property
    def line_columns(self) -> dict[str, str]:
        return self.lines[0].columns


def kept_from_archive(fields: Sequence[Field]) -> list[Field]:
    """Returns the fields whose stored values outlast a version from a thin archive."""
    return [one for one in fields if one.only == "current" or one.name == EXTRA]


def _fields_in(record: dict[str, Any]) -> list[Field]:
    return [
        Field(one["name"], one["sql"], one["doc"], codes=one.get("codes", ""), private=one.get("private", False))
        for one in record["fields"]
        if "sql" in one and one["name"] != EXTRA
    ]
