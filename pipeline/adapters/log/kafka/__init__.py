"""The log on Kafka. `log.py` is the way in."""
