"""People, pets, places, organisations and things, and the links between them.

Nothing here is stored. It is worked out from current facts and messages as they are read, so
undo, erasure and replay need to know nothing of it.
"""
