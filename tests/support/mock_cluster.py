"""librdkafka's mock cluster, for what a real broker will not do on request: a late reply, or a leaderless partition."""

import ctypes

import psutil
from confluent_kafka import libversion

LIST_OFFSETS = 2
DROPPED = -195  # as an error code, it closes the connection

assert libversion()  # loads the library
_library = ctypes.CDLL(next(m.path for m in psutil.Process().memory_maps() if "librdkafka" in m.path))
for _name in ("rd_kafka_conf_new", "rd_kafka_new", "rd_kafka_mock_cluster_new"):
    getattr(_library, _name).restype = ctypes.c_void_p
_library.rd_kafka_mock_cluster_bootstraps.restype = ctypes.c_char_p


class MockCluster:
    def __init__(self, brokers):
        config = ctypes.c_void_p(_library.rd_kafka_conf_new())
        _library.rd_kafka_conf_set(config, b"log_level", b"0", None, 0)
        self._client = ctypes.c_void_p(_library.rd_kafka_new(0, config, None, 0))
        self._cluster = ctypes.c_void_p(_library.rd_kafka_mock_cluster_new(self._client, brokers))
        _library.rd_kafka_mock_set_controller_id(self._cluster, 3)
        self.address = _library.rd_kafka_mock_cluster_bootstraps(self._cluster).decode()

    def settings(self):
        return {"WDTSYNC_KAFKA_BOOTSTRAP_SERVERS": self.address}

    def close(self):
        _library.rd_kafka_mock_cluster_destroy(self._cluster)
        _library.rd_kafka_destroy(self._client)

    def create(self, topic, partitions):
        assert not _library.rd_kafka_mock_topic_create(self._cluster, topic.encode(), partitions, 3)
        for number in range(partitions):
            self.lead(topic, number, 1)

    def lead(self, topic, partition, broker):
        """With -1, nobody does."""
        assert not _library.rd_kafka_mock_partition_set_leader(self._cluster, topic.encode(), partition, broker)

    def spoil_next(self, request, *replies):
        """Each of broker 1's next replies is an error code and a delay in milliseconds."""
        for error, delay in replies:
            _library.rd_kafka_mock_broker_push_request_error_rtts(
                self._cluster, 1, ctypes.c_int16(request), ctypes.c_size_t(1), error, delay
            )
