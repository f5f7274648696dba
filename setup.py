"""Maps `pipeline/` and `transforms/` into the `clipshard` package. See also pyproject.toml."""

from setuptools import find_packages, setup

BEAM_FOLDERS = ["pipeline", "transforms"]
beam_packages = find_packages(include=[f"{name}*" for name in BEAM_FOLDERS])

setup(
    packages=find_packages("src") + [f"clipshard.{name}" for name in beam_packages],
    package_dir={"clipshard": "src/clipshard"}
    | {f"clipshard.{name}": name for name in BEAM_FOLDERS},
    package_data={"": ["py.typed", "*.html", "*.css", "*.js"]},
)
