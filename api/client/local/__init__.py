"""The backend for a store that is opened in this process: a directory, or Kafka."""
