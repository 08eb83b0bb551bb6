import sys

from sortig.cli.main import main

sys.exit(main())
