import sys

from novelty_perception.cli.main import main

sys.exit(main())
