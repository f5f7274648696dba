"""From decoded clips to a finished dataset: records, pieces, receipts and the commit."""
