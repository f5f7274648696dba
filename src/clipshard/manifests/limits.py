"""How large a manifest may be. Each limit is far above what real label files hold."""

LINE_CHARACTERS = 16 * 2**20
FILE_BYTES = 2 * 2**30  # after gzip is undone
NESTING = 32  # of the lists in one value
ROWS_ABOVE_HEADER = 50
CLASS_INDEX = 999_999
SECONDS = 10_000_000  # 115 days; a larger time is a date or is in other units
