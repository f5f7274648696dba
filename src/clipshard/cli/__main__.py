"""`python -m clipshard.cli`, which is the same as `python -m clipshard`."""

from .main import main

raise SystemExit(main())
