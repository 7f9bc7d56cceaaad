"""From a message to facts.

    extract -> statements -> candidates -> judge -> claims -> periods -> derive

`judge` decides that a statement replaces or ends a fact, and `claims` records that. `periods` then
ends the old value, and `derive` stores its fact as superseded or retracted.
"""
