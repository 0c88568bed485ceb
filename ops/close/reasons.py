"""Words each reason why a period is not complete, and each note on what the verdict leaves out, with what to do."""

from typing import NamedTuple

from core.current_account import with_account
from ops.close.language import Phrase

_STREAMS = {
    "trades": Phrase("Sales orders", "销售订单"),
    "refunds": Phrase("Refunds", "退换单"),
    "stockouts": Phrase("Sales stock-outs", "销售出库单"),
    "returns": Phrase("Return stock-ins", "退货入库单"),
    "stock": Phrase("Stock", "库存"),
    "transfers": Phrase("Stock transfers", "调拨单"),
    "purchases": Phrase("Purchase orders", "采购单"),
    "receipts": Phrase("Purchase stock-ins", "采购入库单"),
    "products": Phrase("Goods", "货品"),
    "shops": Phrase("Shops", "店铺"),
    "warehouses": Phrase("Warehouses", "仓库"),
}

# By kind: what is wrong, and what to do.
_OBSTACLES = {
    "not_ended": (
        Phrase("The period has not ended. It ends at {until}.", "本期尚未结束，结束时间是 {until}。"),
        Phrase("Close it again after that.", "期末之后重新结账。"),
    ),
    "not_synced": (
        Phrase("This stream is off, so the figures that need it are not known.", "该数据流未启用，相关金额无法计算。"),
        Phrase(
            "Set {switch}=true, run `wdtsync init`, restart the poller, and run `{backfill}`.",
            "设置 {switch}=true，运行 `wdtsync init`，重启 poller，再运行 `{backfill}`。",
        ),
    ),
    "never_read": (
        Phrase("No poller has read this stream yet.", "poller 还没有读取过该数据流。"),
        Phrase(
            "Start the poller and a consumer, and run `{backfill}`.", "启动 poller 和 consumer，再运行 `{backfill}`。"
        ),
    ),
    "starts_late": (
        Phrase(
            "The tables are complete only from {since}, which is after the start of the period.",
            "数据自 {since} 起才完整，晚于期初。",
        ),
        Phrase(
            "Run `{backfill}`, with no --until, and let a consumer write what it reads.",
            "运行 `{backfill}`（不要加 --until），并等待 consumer 写完。",
        ),
    ),
    "no_range": (
        Phrase("No range of time is complete yet. It waits for {cause}.", "还没有任何完整的时间段，正在等待{cause}。"),
        Phrase(
            "Keep the poller and a consumer running. `wdtsync status` shows how far they are.",
            "保持 poller 和 consumer 运行，用 `wdtsync status` 查看进度。",
        ),
    ),
    "behind": (
        Phrase(
            "The tables are complete only through {until}, which is before the end of the period. They wait for "
            "{cause}.",
            "数据只完整到 {until}，早于期末，正在等待{cause}。",
        ),
        Phrase(
            "Keep the poller and a consumer running. `wdtsync status` shows how far they are.",
            "保持 poller 和 consumer 运行，用 `wdtsync status` 查看进度。",
        ),
    ),
    "stale": (
        Phrase(
            "The tables are complete only through {until}, and wait for {cause}. Documents of the period may have "
            "been added or changed since.",
            "数据只完整到 {until}，正在等待{cause}。此后 ERP 可能新增或修改了本期的单据。",
        ),
        Phrase(
            "Keep the poller and a consumer running. `wdtsync status` shows how far they are.",
            "保持 poller 和 consumer 运行，用 `wdtsync status` 查看进度。",
        ),
    ),
    "unproven": (
        Phrase(
            "Windows that are not proven complete: {count}. The first is {first}.",
            "有 {count} 个时间段未能证明已读全，最早的是 {first}。",
        ),
        Phrase(
            "The poller will read them again. To accept them as they are, run `wdtsync accept`.",
            "poller 会自动重读。如决定按现状接受，运行 `wdtsync accept`。",
        ),
    ),
    "lost_range": (
        Phrase(
            "Ranges whose messages Kafka has lost: {count}. The first is {first}.",
            "Kafka 丢失了 {count} 个时间段的消息，最早的是 {first}。",
        ),
        Phrase("Run `wdtsync recover`.", "运行 `wdtsync recover`。"),
    ),
    "dead_letter": (
        Phrase(
            "Documents that could not be stored (dead letters): {count}.", "有 {count} 张单据未能写入数据库（死信）。"
        ),
        Phrase("Run `wdtsync dlq list`, and retry or dismiss each.", "运行 `wdtsync dlq list`，逐条重试或确认忽略。"),
    ),
    "suspected_deletion": (
        Phrase(
            "Documents that are in the tables, but that the ERP may have deleted: {count}, such as {first}.",
            "有 {count} 张单据仍在库中，但可能已被 ERP 删除，例如 {first}。",
        ),
        Phrase(
            "Wait for the audit to look them up, or decide with `wdtsync vanished list`.",
            "等待自动核查的结果，或运行 `wdtsync vanished list` 人工处理。",
        ),
    ),
    "archive_not_read": (
        Phrase(
            "{first} was read without the ERP's archive, so archived documents may be missing.",
            "读取 {first} 时没有读 ERP 的历史归档，可能缺少已归档的单据。",
        ),
        Phrase(
            "Run `{backfill}`. If the account is not granted the archive, close with --no-archive.",
            "运行 `{backfill}`。如果账号没有归档接口的权限，结账时加上 --no-archive。",
        ),
    ),
    "counts_differ": (
        Phrase(
            "In {first}, the ERP counts {erp:,} documents, and we have {ours:,}. Windows that differ: {count}.",
            "{first}，ERP 有 {erp:,} 张单据，本库有 {ours:,} 张。共 {count} 个时间段不一致。",
        ),
        Phrase(
            "If documents were being edited, close again after the next poll. Otherwise run `{verify}`.",
            "如果当时有单据正在修改，请在下一次同步后重新结账；否则运行 `{verify}`。",
        ),
    ),
}
_NOTES = {
    "accepted": (
        Phrase(
            "Ranges that a person accepted without proof: {count}. Documents may be missing from them. The first is "
            "{first}, accepted by {by}: {why}",
            "有 {count} 个时间段未经证明即被人工接受，其中可能缺少单据。最早的是 {first}，接受人 {by}，理由：{why}",
        ),
        Phrase("Compare those ranges with the ERP's own report.", "请与 ERP 自带的报表核对这些时间段。"),
    ),
    "dismissed": (
        Phrase(
            "Documents that could not be stored, and that a person dismissed: {count}.",
            "有 {count} 张单据未能写入数据库，已被人工忽略。",
        ),
        Phrase("`wdtsync dlq list --all` names them.", "运行 `wdtsync dlq list --all` 查看。"),
    ),
    "kept": (
        Phrase(
            "Documents that the ERP no longer shows, and that a person chose to keep: {count}, such as {first}.",
            "有 {count} 张单据在 ERP 中已查不到，经人工决定保留，例如 {first}。",
        ),
        Phrase("They count in the figures. Check that they should.", "这些单据仍计入金额，请确认是否应当计入。"),
    ),
    "min_status": (
        Phrase("Documents below status {least} are kept out of the tables.", "状态低于 {least} 的单据不写入数据库。"),
        Phrase(
            "To include them, lower {setting} and run `{backfill}`.", "如需计入，调低 {setting} 并运行 `{backfill}`。"
        ),
    ),
    "filter": (
        Phrase("Only documents that match {filters} are read.", "只同步符合 {filters} 的单据。"),
        Phrase(
            "To include the others, remove the filter and run `{backfill}`.",
            "如需计入其余单据，去掉筛选条件并运行 `{backfill}`。",
        ),
    ),
    "some_shops": (
        Phrase(
            "The figures cover only the shops that every stream reads: {shops}.",
            "金额只包含各数据流都同步的店铺：{shops}。",
        ),
        Phrase("Give every stream the same filter, or none.", "让各数据流使用相同的筛选条件，或都不筛选。"),
    ),
    "gateway": (
        Phrase(
            "The direct gateway leaves out Taobao, Tmall and distribution platforms.",
            "直连接口不返回淘宝、天猫和分销平台的单据。",
        ),
        Phrase(
            "Use the Qimen gateway, or take those shops' figures from the ERP.",
            "改用奇门接口，或从 ERP 另行导出这些店铺的数据。",
        ),
    ),
    "unknown_gateway": (
        Phrase(
            "This command does not know the gateway. The direct one leaves out Taobao, Tmall and distribution "
            "platforms.",
            "本次结账不知道所用的接口。直连接口不返回淘宝、天猫和分销平台的单据。",
        ),
        Phrase("Run `wdtsync close` with the poller's settings.", "使用与 poller 相同的配置运行 `wdtsync close`。"),
    ),
    "pinduoduo": (
        Phrase("Either gateway may leave out Pinduoduo.", "两种接口都可能不返回拼多多的单据。"),
        Phrase("Compare those shops with the ERP's own report.", "请与 ERP 自带的报表核对这些店铺。"),
    ),
    "other_platforms": (
        Phrase(
            "No order of a shop outside Taobao has come through Qimen, which may leave such shops out.",
            "奇门接口尚未返回过非淘系店铺的订单，这些店铺的单据可能缺失。",
        ),
        Phrase("Compare those shops with the ERP's own report.", "请与 ERP 自带的报表核对这些店铺。"),
    ),
    "archive": (
        Phrase(
            "The ERP's archive is not checked, so documents that were archived before we read them may be missing.",
            "未核对 ERP 的历史归档，在同步之前已归档的单据可能缺失。",
        ),
        Phrase(
            "If the ERP has archived part of the period, compare with its own report.",
            "如果本期单据已被归档，请与 ERP 自带的报表核对。",
        ),
    ),
    "not_counted": (
        Phrase("Not compared with the ERP's count. {why}", "未与 ERP 核对单据数。{why}"),
        Phrase(
            "For this second check, run `wdtsync close` with the ERP in reach.",
            "如需核对，请在能调用 ERP 时运行 `wdtsync close`。",
        ),
    ),
    "not_audited": (
        Phrase(
            "The audit has not yet checked all the time since the period began. A document that the ERP deleted after "
            "we read it may still count.",
            "后台核查尚未覆盖期初以来的全部时间，同步之后才被 ERP 删除的单据可能仍被计入。",
        ),
        Phrase(
            "Keep the poller running with the audit on, and close again in a day or two.",
            "保持 poller 和后台核查运行，一两天后重新结账。",
        ),
    ),
    "stock_without_cost": (
        Phrase(
            "A SKU in stock lacks its cost price or quantity, so the closing stock's value is not known.",
            "有库存记录缺少成本价或数量，期末库存金额未知。",
        ),
        Phrase("The sheet of closing stock shows the warehouse.", "所在仓库见“期末库存”工作表。"),
    ),
    "stock_not_synced": (
        Phrase("This stream is off, so there are no stock figures.", "该数据流未启用，没有库存数据。"),
        Phrase(
            "Set {switch}=true and run `wdtsync init`. Stock is known only from then on.",
            "设置 {switch}=true 并运行 `wdtsync init`。库存只能从启用之日起记录。",
        ),
    ),
    "snapshot_pending": (
        Phrase("The snapshot for the end of {day} has not arrived yet.", "{day} 日终的库存快照尚未生成。"),
        Phrase(
            "Keep the poller and a consumer running, and close again.", "保持 poller 和 consumer 运行，稍后重新结账。"
        ),
    ),
    "no_snapshot": (
        Phrase(
            "Stock was not yet being read at the end of {day}, so the closing stock is not known.",
            "{day} 日终时尚未开始同步库存，期末库存未知。",
        ),
        Phrase(
            "The ERP gives only current stock. Take it from the ERP's own report.",
            "接口只提供当前库存，无法补取。请从 ERP 的库存报表取数。",
        ),
    ),
    "snapshot_missed": (
        Phrase(
            "The snapshot at the end of {day} was missed, so some or all of the closing stock is not known.",
            "错过了 {day} 日终的库存快照，部分或全部期末库存未知。",
        ),
        Phrase(
            "The ERP gives only current stock. Take it from the ERP's own report, and keep the poller running at "
            "midnight.",
            "接口只提供当前库存，无法补取。请从 ERP 的库存报表取数，今后保持 poller 在午夜运行。",
        ),
    ),
}

WAITS_FOR = {
    "sweep": Phrase("the second reading (the sweep)", "二次复查"),
    "poller": Phrase("the poller", " poller 读取"),
    "consumer": Phrase("messages in Kafka", " consumer 写入 Kafka 中的消息"),
    "replay": Phrase("a replay", "消息重放完成"),
    "unproven": Phrase("an unproven window", "未证明的时间段读全"),
    "dead_letter": Phrase("a dead letter", "死信得到处理"),
    "lost_range": Phrase("messages that Kafka lost", "丢失的消息补回"),
}


class Reason(NamedTuple):
    kind: str
    streams: tuple[str, ...]
    text: Phrase
    remedy: Phrase

    @property
    def is_obstacle(self) -> bool:
        """Says whether it makes the period incomplete. Otherwise it is a note."""
        return self.kind in _OBSTACLES

    @property
    def subject(self) -> Phrase:
        names = [stream_name(one) for one in self.streams]
        return Phrase(", ".join(name.en for name in names), "、".join(name.zh for name in names))


def reason(kind: str, stream: str | None, **values: object) -> Reason:
    text, remedy = (_OBSTACLES | _NOTES)[kind]
    return Reason(
        kind, (stream,) if stream else (), text.fill(**values), Phrase(*map(with_account, remedy.fill(**values)))
    )


def joined(reasons: list[Reason]) -> list[Reason]:
    """Says once what holds for several streams in the same words, and puts the obstacles first."""
    alike: dict[Reason, tuple[str, ...]] = {}
    for one in reasons:
        key = one._replace(streams=())
        alike[key] = tuple(dict.fromkeys((*alike.get(key, ()), *one.streams)))
    return sorted(
        (key._replace(streams=streams) for key, streams in alike.items()), key=lambda one: not one.is_obstacle
    )


def stream_name(name: str) -> Phrase:
    return _STREAMS.get(name, Phrase(name, name))
