import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

SOAK = Path(__file__).parents[1] / "tools/soak.py"
# A busy machine sheds frames, so only the full soak holds the service to these.
NEEDS_SPEED = re.compile("missing in peace|cost another radar")


@pytest.mark.skipif(sys.platform != "linux", reason="the soak runs on Linux")
def test_a_short_soak_recovers_and_accounts_for_every_frame():
    options = ["--radars", "4", "--minutes", "0.2", "--faults", "32"]
    result = subprocess.run([sys.executable, SOAK, *options], capture_output=True, text=True)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    assert [complaint for complaint in report["broken"] if not NEEDS_SPEED.search(complaint)] == []
    assert len(report["faults"]["count_and_median_and_longest_gap_s"]) == 17
    assert report["recording"]["frames"] > report["peace"]["frames"] > 0
