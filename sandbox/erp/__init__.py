"""A simulated Wangdiantong, written from the ERP's contract and sharing no code with the poller."""
