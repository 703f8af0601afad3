import json
import os
import subprocess
import sys

import cutline


def test_an_output_that_takes_only_ascii_still_gets_the_result(tmp_path):
    path = tmp_path / "study.db"
    study = cutline.Study(["猫"], threshold=0.5, budget=1, storage=path)
    study.tell(study.ask()[0], 1)

    def status(*options):
        command = [sys.executable, "-m", "cutline", "status", path, *options]
        return subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "ascii"}, text=True)

    assert r"\u732b" in status()
    assert json.loads(status("--json"))["items"][0]["item"] == "猫"
