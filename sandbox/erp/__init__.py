"""Simulates Wangdiantong. It is written from the ERP's contract, and shares no code with the poller."""
