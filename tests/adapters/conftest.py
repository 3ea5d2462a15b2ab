import os
import sys
from pathlib import Path

import pytest
from adapter_checks import Upstream


@pytest.fixture(scope="session")
def upstream():
    """`upstream(kind)`: the checkout that SFXEVAL_TEST_REPO_<KIND> names, or a skip.

    SFXEVAL_TEST_PYTHON_<KIND> names the interpreter that has the model's packages; by default it is ours.
    """

    def find(kind):
        variable = f"SFXEVAL_TEST_REPO_{kind.upper()}"
        if not os.environ.get(variable):
            pytest.skip(f"needs the upstream code: set {variable} to a checkout")
        python = os.environ.get(f"SFXEVAL_TEST_PYTHON_{kind.upper()}") or sys.executable
        return Upstream(Path(os.environ[variable]).absolute(), Path(python).absolute())

    return find
