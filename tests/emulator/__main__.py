import runpy
import sys
from pathlib import Path

import emulator

machine = emulator.install()
sys.argv = sys.argv[1:]
sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
try:
    runpy.run_path(sys.argv[0], run_name="__main__")
finally:
    if machine.faults:
        sys.exit("\n".join(machine.faults))
