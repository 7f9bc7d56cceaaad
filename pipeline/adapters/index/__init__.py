"""Where points are kept: one `protocol`, on Qdrant Edge and on a Qdrant server."""
