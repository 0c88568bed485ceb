"""Lists, retries and dismisses dead letters: `wdtsync dlq`."""
