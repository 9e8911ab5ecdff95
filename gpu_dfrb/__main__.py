import sys

from gpu_dfrb.cli.main import main

sys.exit(main())
