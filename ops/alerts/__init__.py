"""`wdtsync alerts`: tells a chat group when something goes wrong, and when it is right again."""
