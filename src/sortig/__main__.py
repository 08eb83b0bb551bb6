import sys

from sortig.cli import main

sys.exit(main())
