"""`python -m clipshard`, for when the `clipshard` script is not on the path."""

from .cli.main import main

raise SystemExit(main())
