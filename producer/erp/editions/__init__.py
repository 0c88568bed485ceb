"""Has an adapter for each edition of the ERP: its requests, signatures, paging, envelopes, errors and records."""

from core.settings.sections import ErpSettings
from producer.erp.editions import enterprise, flagship
from producer.erp.gateways import Adapter


def adapter_for(settings: ErpSettings) -> Adapter:
    return flagship.Flagship(settings) if settings.edition == "flagship" else enterprise.Enterprise(settings)
