"""Run a benchmark: python benchmarks NAME [its arguments]. With no name, list them."""

import ast
import runpy
import sys
from pathlib import Path


def benchmarks():
    """Each file that can be run, with the first line of its docstring. The others are what those share."""
    sources = {
        path: path.read_text(encoding="utf-8") for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))
    }
    return {
        path.stem: (path, ast.get_docstring(ast.parse(source)).splitlines()[0])
        for path, source in sources.items()
        if '__name__ == "__main__"' in source
    }


if __name__ == "__main__":
    known = benchmarks()
    if len(sys.argv) < 2 or sys.argv[1] not in known:
        sys.exit("\n".join([__doc__, "", *(f"{name:14} {about}" for name, (_, about) in known.items())]))
    del sys.argv[0]
    runpy.run_path(str(known[sys.argv[0]][0]), run_name="__main__")
