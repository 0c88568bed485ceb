"""Calls the ERP: signs requests, keeps to the call budget, judges replies, retries, and follows the ERP's clock."""
