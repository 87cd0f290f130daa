"""The Python examples in the manual run under the launcher."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PAGES = {
    page.name: "\n".join(examples)
    for page in sorted(Path(__file__).parent.parent.glob("docs/*.md"))
    if (examples := re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path):
    if "callgrind" in PAGES[page] and shutil.which("valgrind") is None:
        pytest.skip("needs valgrind")
    (tmp_path / "example.py").write_text(PAGES[page], encoding="utf-8")
    done = subprocess.run(
        [sys.executable, "-m", "rushlight", "example.py"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
