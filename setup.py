"""Maps the top-level folders into one `clipshard` namespace; the rest is in pyproject.toml."""

from setuptools import find_packages, setup

FOLDERS = ["audit", "cli", "manifests", "media", "pipeline", "reader", "records", "transforms"]

setup(
    packages=[
        f"clipshard.{package}"
        for package in find_packages(include=[*FOLDERS, *(f"{name}.*" for name in FOLDERS)])
    ],
    package_dir={f"clipshard.{name}": name for name in FOLDERS},
    package_data={"": ["py.typed", "*.html", "*.css", "*.js"]},
)
