import re
from pathlib import Path

import pytest
from servers import PATIENCE, run_server

PACKAGE = Path(__file__).parents[1]
EXAMPLES = PACKAGE.parents[1] / "examples"
BLOCKS = re.findall(r"```python\n(.*?)```", (PACKAGE / "README.md").read_text(), re.DOTALL)
README_ADDRESS = '"127.0.0.1:6379"'


@pytest.mark.parametrize("block", BLOCKS, ids=range(len(BLOCKS)))
def test_a_block_runs(block: str, caplog: pytest.LogCaptureFixture) -> None:
    assert README_ADDRESS in block
    policies = EXAMPLES / ("outbound/policies.yaml" if '"provider"' in block else "policies.yaml")
    with run_server(policies=policies) as server:
        exec(block.replace(README_ADDRESS, f'"{server.address}", timeout={PATIENCE}'), {"__name__": "readme"})
    assert not caplog.records
