import re
import shlex
from pathlib import Path

import simbridge


def test_classifier_example_produces_a_model_that_raises_alerts(cli, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")
    python_code, shell_code = re.search(r"```python\n(.*?)```.*?```sh\n(.*?)```", manual, re.DOTALL).groups()
    monkeypatch.chdir(tmp_path)
    exec(python_code, {})
    for line in shell_code.splitlines():
        assert cli(*shlex.split(line)[1:])[0] == 0
    run = simbridge.run(
        "monotone-highway", seed=30, duration=300, model="mine.onnx", overrides={"driver.kss": 9}
    )
    assert run.events.filter(kind="drowsiness", presented=True).height > 0
