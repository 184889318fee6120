import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("ppfm", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("ppfm")
# A job in the background starts with Ctrl-C ignored, and the tests that send it would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("PPFM_DATA"):
        pytest.skip("needs the real data: set PPFM_DATA (see docs/reproducing.md)")
    return Path(os.environ["PPFM_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's own cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PPFM_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
