"""Objects: as an annotation file gives them (`Tracks`), and as a record holds them (`Regions`)."""
