"""Says which settings a close needs. The ERP's credentials and Kafka are not among them."""

from core.settings.sections import HealthSettings, PollSettings, WithMinStatuses
from ops.reporting.blind_spots import Reach


class CloseSettings(Reach, WithMinStatuses):
    health: HealthSettings
    poll: PollSettings

    def turns_off(self, stream: str) -> bool:
        """Says whether a stream is set to be off. One that is only off by default may be on for the poller."""
        own = self.of_stream(stream)
        return "enabled" in own.model_fields_set and not own.enabled
