"""Fixtures for every test."""

import os
import signal
import sys

import pytest
from hypothesis import settings
from support.paths import ROOT

# The benchmarks are not installed. Last, so that an installed wheel is still the one that is tested.
sys.path.append(str(ROOT))

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell starts a background job with Ctrl-C ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

DATA = ROOT.parent / "shared" / "data"


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """Third-party policies, robots and logs, read in place. In CI, a pass without them would mean too little."""
    if not DATA.is_dir():
        if os.environ.get("CI"):
            pytest.fail("the third-party data folder ../shared/data is absent, and CI needs it")
        pytest.skip("the third-party data folder ../shared/data is absent")
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own  # by the workers of one run
    os.environ["SIM2REAL_TEST_IMPORTS"] = str(shared / "imports")
    return DATA
