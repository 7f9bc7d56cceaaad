"""Where events and oplog records are kept: one `protocol`, on SQLite and on Kafka."""
