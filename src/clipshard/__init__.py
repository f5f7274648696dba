"""Videos and label files to sharded TFRecords with Apache Beam, and back."""
