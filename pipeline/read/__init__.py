"""From a query to its answer, on a `view` of one scope.

query -> shortlist -> scoring      (`recall` runs these)
hits -> context -> block
"""
