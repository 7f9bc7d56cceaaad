"""The files of the two fact models. `python -m training` writes them."""
