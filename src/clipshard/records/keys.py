"""The keys of a record. They follow MediaPipe's MediaSequence, except the `clip/part` keys."""

# Context.
ID = "example/id"
DATA_PATH = "clip/data_path"
START = "clip/start/timestamp"
END = "clip/end/timestamp"
LABEL_INDEX = "clip/label/index"
LABEL_STRING = "clip/label/string"
LABEL_TEXT = "clip/label/text"  # DMVR's name for LABEL_STRING
FORMAT = "image/format"
HEIGHT = "image/height"
WIDTH = "image/width"
CHANNELS = "image/channels"
SHAPE = (HEIGHT, WIDTH, CHANNELS)
FRAME_RATE = "image/frame_rate"
SATURATION = "image/saturation"
TEXT = "text/context/content"
CAPTION = "caption/string"  # DMVR's name for TEXT
TOKENS = "text/context/token_id"
MEDIA = "clip/encoded_media_bytes"
MEDIA_START = "clip/encoded_media_start_timestamp"
SAMPLE_RATE = "WAVEFORM/feature/sample_rate"
PART_INDEX = "clip/part/index"
PART_FIRST_FRAME = "clip/part/first_frame"
BLOCKS = "clip/part/blocks"  # the block map of a large record
IMAGE_STARTS = "clip/part/image_starts"  # of each step of FRAMES, counted back from the end
IMAGE_SIZES = "clip/part/image_sizes"

# Feature lists.
FRAMES = "image/encoded"
TIMESTAMPS = "image/timestamp"
FRAME_LABELS = "image/label/index"
AUDIO = "WAVEFORM/feature/floats"
SOURCE_ID = "image/source_id"  # which TensorFlow's Object Detection API needs

# Prefixes.
REGION = "region/"
MASKS = "INSTANCE_SEGMENTATION/"
FLOW = "FORWARD_FLOW/"


def named(name: str, suffix: str, *, per_frame: bool = False) -> str:
    """The key of a user's feature or tensor. `suffix` is ints, floats, bytes or dimensions."""
    return f"{name}/{'feature' if per_frame else 'context_feature'}/{suffix}"
