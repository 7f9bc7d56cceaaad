"""The fast lane: English to statements, by tables and a shallow parse."""
