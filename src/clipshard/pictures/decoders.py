"""How FFmpeg's decoders are set up, so that a reader meets the damage that a build would."""

import av

# These decoders report damage only with `err_detect=explode`. Others flag the frames that they
# conceal errors in, and with that option would fail on harmless oddities.
_SILENT_ABOUT_DAMAGE = ("hevc", "mjpeg", "png")


def configure_decoder(codec: av.VideoCodecContext) -> None:
    """Before it is opened."""
    codec.thread_count = 1
    if codec.name in _SILENT_ABOUT_DAMAGE:
        codec.options["err_detect"] = "explode+crccheck"
    if codec.name == "h264":
        codec.options["strict"] = "strict"  # never guess too short a wait for reordered frames
