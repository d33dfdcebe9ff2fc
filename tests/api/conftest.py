import pytest
from sweeping import write_sweep

from harness import api


@pytest.fixture(scope="session")
def model_folder(tmp_path_factory, digits):
    """A model of the digits, for the target `outlined`."""
    folder = tmp_path_factory.mktemp("model")
    path = write_sweep(folder, methods=["gda"], trials=1, seeds=[0], device="cpu")
    run = api.run_sweep(path, workdir=folder, mlflow=False, progress=False)
    return run.models["folder"].item()


@pytest.fixture
def paths(digits):
    """Two images of each digit."""
    return [p for digit in range(10) for p in sorted(digits.glob(f"outlined/{digit}/*"))[:2]]
