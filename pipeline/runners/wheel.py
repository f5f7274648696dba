"""The running copy of clipshard as a wheel, for workers whose image lacks it.

The wheel is zipped from the installed files, so it needs no checkout, network or build tool, and
it holds exactly the code that launched the job.
"""

import base64
import hashlib
import zipfile
from importlib import metadata, resources
from pathlib import Path

# Each provides `cv2`, and they number their releases alike.
OPENCV_PACKAGES = [
    f"opencv{contrib}-python{kind}" for contrib in ("", "-contrib") for kind in ("-headless", "")
]
# These decide the bytes of a frame, so a worker gets the launcher's version of one of each list.
_PINNED = (["av"], OPENCV_PACKAGES, ["pillow"], ["simplejpeg"])
_WHEEL = "Wheel-Version: 1.0\nGenerator: clipshard\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """Writes the wheel into `folder`, and returns its path."""
    version = metadata.version("clipshard")
    info = f"clipshard-{version}.dist-info"
    files = _package_files()
    files[f"{info}/METADATA"] = _metadata(version).encode()
    files[f"{info}/WHEEL"] = _WHEEL.encode()
    record = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[f"{info}/RECORD"] = "".join([*record, f"{info}/RECORD,,\n"]).encode()
    path = folder / f"clipshard-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
    return path


def _package_files() -> dict[str, bytes]:
    # In an editable install, `pipeline` and `transforms` lie outside the package's own folder.
    files = {}
    for package in ("clipshard", "clipshard.pipeline", "clipshard.transforms"):
        root = Path(str(resources.files(package)))
        for file in sorted(root.rglob("*")):
            if file.is_file() and "__pycache__" not in (parts := file.relative_to(root).parts):
                files["/".join([*package.split("."), *parts])] = file.read_bytes()
    return files


def _metadata(version: str) -> str:
    requirements = [line for line in metadata.requires("clipshard") or () if "extra ==" not in line]
    for names in _PINNED:
        found = (each for name in names for each in metadata.distributions(name=name))
        requirements += [f"{names[0]}=={each.version}" for each in found][:1]
    if any(metadata.distributions(name="boto3")):  # the launcher can read s3://, so workers must
        requirements.append("boto3")
    lines = ["Metadata-Version: 2.1", "Name: clipshard", f"Version: {version}"]
    return "\n".join([*lines, *(f"Requires-Dist: {line}" for line in requirements), ""])


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
