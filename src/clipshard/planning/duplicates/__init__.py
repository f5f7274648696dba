"""Finds the videos that show the same footage, by their fingerprints.

`index` names a few likely originals for each video, `alignment` tests each, `matching` makes
lists of those that pass, and `videos` adds identical files and gives them the manifest's names.
"""
