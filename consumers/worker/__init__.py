"""`memstream worker`: the writer of a Kafka store, with a lane for each partition that it owns."""
