"""`python -m clipshard.cli`, for when the `clipshard` script is not on the path."""

from .main import main

raise SystemExit(main())
