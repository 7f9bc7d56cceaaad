"""What an agent at work needs beside facts: projects, plans, records and lessons."""
