"""Events, oplog records and memories: what is sent and what is stored."""
