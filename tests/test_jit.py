import shutil
import subprocess
import sys
from pathlib import Path

import ucrlopt


def test_a_cached_function_follows_a_change_in_another_file(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    shutil.copy(Path(ucrlopt.__file__).with_name("_jit.py"), package)
    header = "from ._jit import jit\n"
    (package / "caller.py").write_text(header + "from .callee import f\n@jit\ndef g():\n    return f()\n")
    program = "from package.caller import g; print(g(), len(g.stats.cache_hits))"
    for value, cache_hits in (1, 0), (1, 1), (22, 0):
        (package / "callee.py").write_text(header + f"@jit\ndef f():\n    return {value}\n")
        shown = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, check=True)
        assert shown.stdout.split() == [b"%d" % value, b"%d" % cache_hits]
