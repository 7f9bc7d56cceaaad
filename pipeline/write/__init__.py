"""One event to oplog records: `prepare` cuts it up, and `decide` runs its handler on a `draft`."""
