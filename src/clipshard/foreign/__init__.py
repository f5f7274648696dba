"""Other people's TFRecord files: guessing, parsing and explaining what they hold. Internal."""
