"""Questions to a group's coordinator wait until it is ready."""

from unittest.mock import Mock

import pytest
from confluent_kafka import KafkaError, KafkaException

from core.kafka.coordinator import once_ready


def refusal(code):
    return KafkaException(KafkaError(code))


def test_a_coordinator_that_is_not_ready_is_asked_again():
    replies = [refusal(KafkaError.NOT_COORDINATOR), refusal(KafkaError.COORDINATOR_LOAD_IN_PROGRESS), "offsets"]
    assert once_ready(Mock(side_effect=replies), 60) == "offsets"


@pytest.mark.parametrize(
    ("code", "seconds"), [(KafkaError.GROUP_AUTHORIZATION_FAILED, 60), (KafkaError.NOT_COORDINATOR, 0)]
)
def test_another_error_or_one_that_lasts_is_passed_on(code, seconds):
    with pytest.raises(KafkaException):
        once_ready(Mock(side_effect=[refusal(code), "offsets"]), seconds)
