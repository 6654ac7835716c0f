import json
import subprocess
import sys
from pathlib import Path

import pytest

SOAK = Path(__file__).parents[1] / "tools/soak.py"


@pytest.mark.skipif(sys.platform != "linux", reason="the soak runs on Linux")
def test_a_short_soak_keeps_every_promise():
    options = ["--radars", "4", "--minutes", "0.2", "--faults", "32"]
    result = subprocess.run([sys.executable, SOAK, *options], capture_output=True, text=True)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert report["broken"] == []
    assert len(report["faults"]["count_and_median_and_longest_gap_s"]) == 17
    assert report["recording"]["frames"] > report["peace"]["frames"] > 0
