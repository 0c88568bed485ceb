"""The ERP client: signing, replies, the call budget, the clock and retries."""
