"""For `recall.py`: score the shortlist, drop what is unrelated, and put the rest in order."""
