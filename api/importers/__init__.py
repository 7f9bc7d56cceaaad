"""Read files of many formats, as people save them, into events."""
