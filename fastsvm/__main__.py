import sys

from fastsvm._cli import main

sys.exit(main())
