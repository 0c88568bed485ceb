"""Defines the views that say how far each day's snapshot of a stream can be trusted.

The ERP shows only current rows. So if a row changed between midnight and the day's `read_at`, it may have replaced a
last version of that day which we never saw. Such a row is *uncertain*, unless other evidence clears it.
"""

from collections.abc import Collection

from schemas.declaration import Stream
from schemas.editions import Edition


def days_view(stream: Stream) -> str:
    return f"v_{stream.table}_day"


def views(installed: Collection[str], edition: Edition) -> dict[str, str]:
    streams = [stream for stream in edition.streams.values() if stream.snapshot and stream.name in installed]
    return {name: select for stream in streams for name, select in _of_stream(stream).items()}


def _of_stream(stream: Stream) -> dict[str, str]:
    key, snapshot, uncertain = stream.key, f"${{prefix}}{stream.snapshot_table}", f"v_{stream.table}_uncertain"
    midnight = "d.day + INTERVAL 1 DAY"
    return {
        # Cleared by a fetch of the day's last version after midnight, with a second to spare for the clocks,
        # or by a next version with the very same values.
        uncertain: f"""SELECT d.day, later.{key}, later.first_modified AS changed_at
FROM `{snapshot}_day` d
STRAIGHT_JOIN `{snapshot}` later FORCE INDEX (by_first_modified)
  ON later.first_modified BETWEEN {midnight} AND d.read_at
WHERE (SELECT (s.day <= d.day AND (s.seen_at > {midnight} + INTERVAL 1 SECOND OR s.digest = later.first_digest))
    OR s.day > d.day
  FROM `{snapshot}` s WHERE s.{key} = later.{key} AND s.day < later.day ORDER BY s.day DESC LIMIT 1) IS NOT TRUE""",
        # DISTINCT makes MySQL work a day out once, and not again for each row that a query joins to it.
        days_view(stream): f"""SELECT day, CASE WHEN uncertain_rows IS NULL THEN 'pending'
    WHEN uncertain_rows THEN 'missed' ELSE 'taken' END AS state, read_at, uncertain_rows
FROM (
  SELECT DISTINCT d.day, d.read_at,
    IF(d.read_at < whole.first_doubt AND whole.complete_through >= {midnight} - INTERVAL 1 SECOND,
      (SELECT COUNT(*) FROM `${{prefix}}{uncertain}` u WHERE u.day = d.day), NULL) AS uncertain_rows
  FROM `{snapshot}_day` d LEFT JOIN (
    SELECT DISTINCT complete_through,
      (SELECT COALESCE(MIN(window_start), CAST('9999-01-01' AS DATETIME)) FROM `${{prefix}}sync_doubt`
       WHERE stream = '{stream.name}') AS first_doubt
    FROM `${{prefix}}sync_status` WHERE stream = '{stream.name}' AND complete_from <= (
      SELECT MIN(read_from) FROM `${{prefix}}sync_cursor` WHERE stream = '{stream.name}' AND name LIKE 'first load %')
  ) whole ON TRUE) days""",
    }
