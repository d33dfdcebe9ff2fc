import pytest
from made_up import LEVELS, SCENARIOS
from sweeping import plan, write_sweep


@pytest.fixture
def plans(tmp_path):
    def plans(**keys):
        sweep = {"methods": list(LEVELS)[:4], "scenarios": SCENARIOS, "trials": 1, "controls": True}
        return plan(write_sweep(tmp_path, **sweep | keys))

    return plans
