"""The Python client: `connect` gives a `Client`, whose `Scope` calls a local or remote backend."""
