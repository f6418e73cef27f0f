import sys

from rtctl.cli import main

sys.exit(main())
