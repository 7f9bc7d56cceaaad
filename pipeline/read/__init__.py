"""From a query to its answer, on a `view` of one scope.

query -> shortlist -> signals -> relevance -> rank      (`recall` runs these)
hits -> context -> block
"""
