"""The message contract (avro/) and the tables (migrations/). A released file is never edited."""
