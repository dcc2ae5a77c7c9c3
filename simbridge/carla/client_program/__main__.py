"""Entry point. It is run by path, since simbridge is not installed in the client's interpreter."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    package_directory = Path(__file__).resolve().parent
    sys.path = [entry for entry in sys.path if Path(entry).resolve() != package_directory]
    sys.path.append(str(package_directory.parent))
    importlib.import_module(f"{package_directory.name}.request_loop").main()
