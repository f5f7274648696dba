"""Views as NumPy arrays. Nothing here loads TensorFlow."""
