"""The tf.data readers."""
