"""Records every report that Kafka has lost messages, and compares each with what the faults really destroyed."""

from datetime import datetime

from pymysql.cursors import DictCursor

from chaos.topics import Partition
from sandbox.erp.contract import CHINA

_LOG = "chaos_alarms.raised"


class Alarms:
    def __init__(self) -> None:
        self.cut_since: dict[Partition, float] = {}  # the partitions that a fault took messages from
        self.true = 0

    def start_watching(self, sql: DictCursor) -> None:
        """Records alarms with triggers, because an alarm may be gone again before the next check."""
        sql.execute("CREATE DATABASE chaos_alarms")
        sql.execute(f"CREATE TABLE {_LOG} (at DOUBLE, topic TEXT, partition_no INT, what TEXT)")
        note = f"INSERT INTO {_LOG} SELECT UNIX_TIMESTAMP(SYSDATE(6)),"
        sql.execute(
            f"CREATE TRIGGER range_lost AFTER INSERT ON jry_wdt_sync_gap FOR EACH ROW {note} "
            "CONCAT('wdtsync.', NEW.stream), NULL, CONCAT(NEW.window_start, '/', NEW.window_end, ' was called lost')"
        )
        sql.execute(
            f"CREATE TRIGGER offset_reset AFTER UPDATE ON jry_wdt_sync_offset FOR EACH ROW {note} "
            "OLD.topic, OLD.partition_no, CONCAT('offset ', OLD.next_offset, ' was reset to ', NEW.next_offset) "
            "WHERE NEW.next_offset < OLD.next_offset"
        )
        sql.execute(
            f"CREATE TRIGGER offset_dropped AFTER DELETE ON jry_wdt_sync_offset FOR EACH ROW {note} "
            "OLD.topic, OLD.partition_no, CONCAT('offset ', OLD.next_offset, ' was dropped')"
        )
        # A copied table has no lost ranges: it is downloaded again.
        sql.execute(
            f"CREATE TRIGGER cursor_dropped AFTER DELETE ON jry_wdt_sync_cursor FOR EACH ROW {note} "
            "CONCAT('wdtsync.', OLD.stream), NULL, 'its live cursor was dropped' WHERE OLD.name = 'live'"
        )

    def false(self, sql: DictCursor) -> list[str]:
        """Returns the false alarms: those about a topic or partition that had lost nothing by then."""
        raised = sql.execute(f"SELECT * FROM {_LOG} ORDER BY at")
        found = []
        for alarm in sql.fetchall():
            topic, number = alarm["topic"], alarm["partition_no"]
            cuts = [at for cut, at in self.cut_since.items() if cut[0] == topic and number in (None, cut[1])]
            if not any(at <= alarm["at"] for at in cuts):
                where = topic if number is None else f"{topic} partition {number}"
                found.append(f"{where}: {alarm['what']} at {datetime.fromtimestamp(alarm['at'], CHINA):%H:%M:%S}")
        self.true = raised - len(found)
        return found
